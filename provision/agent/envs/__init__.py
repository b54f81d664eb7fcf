"""Conda envs and venvs on disk: reading, comparing, diagnosing and rebuilding them."""
