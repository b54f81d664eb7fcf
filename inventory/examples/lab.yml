# A company lab: every Slurm worker has its own home, and they all mount ~/Backups and /zdata.
# Copy this file into inventory/, put in your own names, and remove sandbox.yml. Then each person runs:
#
#   provision run onboarding.yml --me

clusters:
  lab:
    hosts: ml[01-03].lab.example.org
    vars:
      backups: ~/Backups
      backups_projects: /zdata/users/$USER/projects
      # Where ~/Backups is not a mount but a link that each user makes:
      # backups_storage: /nfs/backups/$USER

      # Installed once, in ~/Backups/miniconda3, and activated at login on every machine.
      conda_installer: https://conda.example.org/Miniconda3-Linux-x86_64.sh
      # conda_checksum: sha256:...
      slurm_helpers: true
      git_settings: {pull.ff: only}

      job_folder: ~/projects/jobs

users:
  lead:
    accounts: [lab]                         # the login is the user's name
  new_user:
    accounts: {lab: nuser}
    vars:
      git_settings: {pull.ff: only, user.name: New User, user.email: new_user@example.org}
