"""Installing with conda and micromamba, and reading their files."""
