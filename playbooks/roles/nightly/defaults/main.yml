# When the account's nightly upkeep runs, such as "03:00". Empty: it is not scheduled.
nightly_at: ""

# cron or sbatch. Empty: cron where there is one.
nightly_via: ""
