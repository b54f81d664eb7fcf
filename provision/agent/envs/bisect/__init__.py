"""`env bisect`: which of the changes between a good env and a bad one make a check fail."""
