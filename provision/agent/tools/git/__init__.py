"""Running git, also in clones that teammates can write."""
