"""Rebuilding a snapshot in a new prefix. Downloading and building are separate, to run on different nodes."""
