"""Installing with pip, and making venvs."""
