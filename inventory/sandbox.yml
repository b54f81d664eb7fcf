# Two stand-in clusters whose homes and storage are folders under .sandbox/, beside this folder.
# For a real cluster, leave out `sandbox:` and give real host names, as the files in examples/ do.

clusters:
  alpha:
    sandbox: {site: supercomputer}
    login: [alpha1, alpha2, alpha3]   # they share one home; the first that answers is used
    login_env: true                   # only login shells know the variables below
    vars:
      team_group: $TEAM_GROUP
      team_work: $TEAM_WORK
      team_scratch: $TEAM_SCRATCH
      team_store: $TEAM_STORE
      team_flash: $TEAM_FLASH
      personal_work: $WORK
      personal_scratch: $SCRATCH
      personal_store: $STORE
      default_project_command: "idrproj -d {{ team_group | quote }}"
      gcloud_sdk: $TEAM_WORK/lib/google-cloud-sdk
      locate_indexes: [$TEAM_WORK/lib/mlocate/work.db, $TEAM_WORK/lib/mlocate/scratch.db]
      slurm_helpers: true
      move_conda: true
      pdshrc_modules: [cuda/11.2]
      software: $SOFTWARE
      prod_env:                       # a venv, as the sandbox has no conda
        owner: lead
        pip: [numerics==1.0]
        pip_conf: {no-index: true, find-links: "file://{{ software | urlencode }}/wheels"}
        clones:
          - {name: models, repo: $SOFTWARE/models.git, version: main, extras: [train]}
          - name: kernels
            repo: $SOFTWARE/kernels.git
            patches: [sandbox-kernels.patch]
            editable: false
            build: {variables: {BUILD_FLAVOUR: "8.0"}}
        checks: ["python -c 'import models, numerics, progress; from kernels import PATCHED'"]
      personal_env: {pip: [debugger]}

  lab:
    sandbox: {site: lab}
    hosts: ml[01-02]                  # each machine has its own home
    connection: fabric                # SSH inside provision; the default is your own `ssh`
    vars:
      backups: ~/Backups
      backups_storage: $NFS/$USER     # here ~/Backups is a link to make
      backups_projects: $ZDATA/users/$USER/projects
      team_areas: [$NFS/team]         # for the upkeep playbooks
      slurm_helpers: true

users:
  new_user:
    accounts: {alpha: ual42, lab: nuser}
    groups: [students]
    vars: {team_links: true, gsutil: true, cargo: true, pdshrc: true}
  intern:
    accounts: [lab]                   # the login is the user's name
    groups: [students]
    vars:
      conda_installer: $ZDATA/software/Miniconda3.sh
      git_settings: {user.email: intern@example.org}
      tmux: true
      laptop_key: ~/.ssh/id_ed25519   # here the laptop is .sandbox/laptop
      laptop_ssh_alias: "{{ ansible_host }}"
      laptop_forwards: [6006]
      laptop_code: ~/project
      laptop_code_to: ~/projects/project
  lead:
    accounts: {alpha: ual01, lab: lead}
    vars:
      team_links: true
      shell_aliases: {teamjobs: squeue --account=team}
