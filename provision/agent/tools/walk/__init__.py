"""A parallel walk over very large trees. It knows nothing of what is done with the entries: a Job says that."""
