"""Conda envs and venvs as they lie on disk: reading, comparing, diagnosing and rebuilding them."""
