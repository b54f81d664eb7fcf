"""Runs plays on targets: in batches, side by side, and telling what happens through typed events."""
