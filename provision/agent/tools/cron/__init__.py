"""An account's crontab."""
