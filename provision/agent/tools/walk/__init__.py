"""A parallel walk over very large trees. A WalkJob decides what is done with the entries."""
