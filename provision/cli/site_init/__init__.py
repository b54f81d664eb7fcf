"""`provision init --from`: an inventory that is made from one login."""
