"""Daily jobs that run on a target with no controller, and the team's view of them."""
