"""A team's releases: their format, whose are trusted, and what a member's account stores about them."""
