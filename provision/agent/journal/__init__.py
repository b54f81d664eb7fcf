"""What a run records: on disk for undo, and in its report."""
