# A national supercomputer: one big team, a small home behind five login nodes, four team areas, and no cron.
# Copy this file into inventory/, put in your own names, and remove sandbox.yml. Then each person runs:
#
#   provision run onboarding.yml --me
#
# The lead also runs prod-env.yml, and `provision status` to see who still has to act.

clusters:
  alpha:
    # Destinations as you would give them to ssh, so aliases from ~/.ssh/config work. The first that answers is used.
    login: login[1-5].alpha.example.org
    # Resolve each $VAR below in a login shell, once, on connecting.
    login_env: true
    # For builds, which the login nodes would kill, and for the nightly job.
    slurm: {account: six@cpu, partition: [compil, cpu]}
    vars:
      team_group: six                       # sets umask 0007 and switches members' terminals to the group
      team_work: $six_ALL_CCFRWORK          # becomes $PROD, with the conda envs and caches under it
      team_scratch: $six_ALL_CCFRSCRATCH
      team_store: $six_ALL_CCFRSTORE
      team_flash: /flash/projects/six
      personal_work: $WORK                  # ~/user, ~/user-scratch and ~/user-store link to these
      personal_scratch: $SCRATCH
      personal_store: $STORE
      move_conda: true                      # ~/.conda goes to personal_work
      default_project_command: idrproj -d six
      slurm_helpers: true                   # myjobs, makehostfile and first_node
      locate_indexes: [$six_ALL_CCFRWORK/lib/mlocate/work.db]
      gcloud_sdk: $six_ALL_CCFRWORK/lib/google-cloud-sdk
      cargo: true
      pdshrc: true
      pdshrc_modules: [cuda/11.2]
      pdshrc_conda_prefix: $six_ALL_CCFRWORK/miniconda3
      pdshrc_conda_env: hf-prod

      nightly_at: "03:00"                   # git gc, the permission sync and the disk report
      nightly_via: sbatch
      clone_folders: [$six_ALL_CCFRWORK/code]

      job_folder: $WORK/jobs
      job_account: six@gpu
      job_options: {gres: "gpu:4", hint: nomultithread}

      prod_env:
        name: hf-prod
        owner: lead
        modules: [cuda/11.2]
        conda:
          executable: $six_ALL_CCFRWORK/miniconda3/bin/conda
          channels: [pytorch, nvidia, conda-forge]
          packages: [python=3.8, pytorch=1.8.1, cudatoolkit=11.1]
        pip: [datasets, tensorboard]
        clones:
          - {name: transformers, repo: "https://git.example.org/transformers.git", extras: [dev]}
          - {name: tokenizers, repo: "https://git.example.org/six/tokenizers.git", version: fork, modules: [rust]}
          - name: deepspeed
            repo: https://git.example.org/deepspeed.git
            build: {variables: {TORCH_CUDA_ARCH_LIST: "7.0", DS_BUILD_CPU_ADAM: "1"}}
          - name: apex
            repo: https://git.example.org/apex.git
            editable: false
            # patches: [apex.patch]         # a file on your own machine
            build: {variables: {TORCH_CUDA_ARCH_LIST: "7.0"}}
        checks: ["python -c 'import torch, transformers, deepspeed, apex'"]

# A lead usually can't log in as a colleague, so each person runs the playbooks with --me.
users:
  lead:
    accounts: {alpha: ual01}
    vars:
      team_links: true
      updatedb: [{path: $six_ALL_CCFRWORK, index: $six_ALL_CCFRWORK/lib/mlocate/work.db}]
  new_user:
    accounts: {alpha: ual42}                # the login on each cluster
    groups: [students]                      # for patterns, such as -l students
    vars:                                   # a user's variables override a cluster's
      team_links: true
      gsutil: true
      shell_exports: {EDITOR: vim}
