"""Rebuilding a snapshot in a new prefix. Downloads and builds are apart, so that they can run on different nodes."""
