"""The agent as a process: its link to the controller, and the loop that runs modules."""
