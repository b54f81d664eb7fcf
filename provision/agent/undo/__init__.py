"""Undo, recovery after a killed run, and the history of runs."""
