"""What runs on a target: Python 3.6, standard library only, sent over the wire and never installed."""
