# A real site, with made-up names. Nothing in examples/ is loaded unless you name it with -i.
# Copy this file into inventory/, put in your own names, remove sandbox.yml, and preview:
#
#   provision run onboarding.yml --me --check --diff

clusters:
  # A national supercomputer: one small home behind several login nodes, and one big team.
  alpha:
    # Destinations as you would give them to ssh, so aliases from ~/.ssh/config work.
    login: [login1.alpha.example.org, login2.alpha.example.org]
    jump: gateway.example.org
    # Resolve each $VAR below in a login shell, once, on connecting.
    login_env: true
    vars:
      team_group: team                # sets umask 0007 and switches members' terminals to the group
      team_work: $TEAM_WORK           # becomes $PROD, with the conda envs and caches under it
      team_scratch: $TEAM_SCRATCH
      team_store: $TEAM_STORE
      team_flash: /flash/projects/team
      personal_work: $WORK            # ~/user, ~/user-scratch and ~/user-store link to these
      personal_scratch: $SCRATCH
      personal_store: $STORE
      move_conda: true                # ~/.conda goes to personal_work
      default_project_command: idrproj -d team
      slurm_helpers: true             # myjobs, makehostfile and first_node
      locate_indexes: [$TEAM_WORK/lib/mlocate/work.db, $TEAM_WORK/lib/mlocate/scratch.db]
      gcloud_sdk: $TEAM_WORK/lib/google-cloud-sdk
      pdshrc_modules: [cuda/11.2]
      pdshrc_conda_prefix: $TEAM_WORK/miniconda3
      pdshrc_conda_env: prod

  # A company lab: every machine has its own home, and they all mount ~/Backups.
  lab:
    hosts: ml[01-04].lab.example.org
    vars:
      backups: ~/Backups
      backups_projects: /zdata/users/$USER/projects
      # Where ~/Backups is not a mount but a link that each user makes:
      # backups_storage: /nfs/backups/$USER
      slurm_helpers: true

# A lead usually can't log in as a colleague, so each person runs the playbook with --me.
users:
  lead:
    accounts: {alpha: ual01, lab: lead}
    vars: {team_links: true, pdshrc: true}
  new_user:
    accounts: {alpha: ual42, lab: nuser}   # the login on each cluster
    groups: [students]                     # for patterns, such as -l 'students:&alpha'
    vars:                                  # a user's variables override a cluster's
      team_links: true
      gsutil: true
      cargo: true
      shell_exports: {EDITOR: vim}
