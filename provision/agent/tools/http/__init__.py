"""Fetching a URL, with retries, into a file that has no name until it is whole."""
