"""Turns a snapshot into the lists that conda and pip read."""
