"""An account's crontab, and its table in Slurm's scrontab."""
