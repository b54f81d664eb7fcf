"""The lock-out guard: a run that breaks logging in has those files put back while it still can."""
