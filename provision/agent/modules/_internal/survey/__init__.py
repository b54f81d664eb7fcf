"""What `provision init --from` finds out about a site. It only reads."""
