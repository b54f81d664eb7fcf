"""Installing and removing schedules, and what is stored about them."""
