argument_specs:
  main:
    short_description: Schedule nightly.yml, the account's nightly upkeep.
    provision:
      native: true
      uses: [preflight, shell]
    options:
      nightly_at:
        description: When it runs, such as "03:00". If it is empty, onboarding.yml schedules nothing.
        provision: {format: time_of_day, empty: false}
      nightly_via:
        description: What starts it. By default, cron where there is one. Use scrontab where compute nodes can't submit jobs.
        choices: [cron, sbatch, scrontab]
      schedule_spread:
        description: Over how many minutes the accounts' jobs are spread.
        type: int
      schedule_on_failure:
        description: A command to run when the job fails.
      schedule_status_dir:
        description: The folder where the job publishes its summary. By default it is in the first team area.
        type: path
      schedule_slurm:
        description: Slurm settings for a job that sbatch or scrontab starts, over the cluster's.
        type: raw
