"""The `provision env` commands, one in each file, and what they share."""
