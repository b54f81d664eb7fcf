"""Getting a byte pipe to a target, and talking to the agent at its other end."""
