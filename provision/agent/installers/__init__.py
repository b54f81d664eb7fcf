"""Driving conda, pip and git: deciding that there is nothing to do, and cleaning up after a failure."""
