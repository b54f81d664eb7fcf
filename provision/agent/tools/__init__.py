"""One package for each outside program or protocol."""
