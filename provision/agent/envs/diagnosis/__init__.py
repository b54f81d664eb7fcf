"""Ties a broken env to a cause, to the change that brought it, and to the command that takes that back."""
