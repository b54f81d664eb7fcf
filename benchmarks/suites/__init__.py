"""One file per suite, each with `measure(bench) -> list[Figure]`."""
