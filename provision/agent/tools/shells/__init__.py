"""What an account's shells read when they start, and what they have afterwards."""
