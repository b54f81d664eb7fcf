"""Making changes: each is compared, journaled, applied and reported."""
