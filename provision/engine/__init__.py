"""Runs plays on targets: in batches and in parallel, and reports what happens through typed events."""
