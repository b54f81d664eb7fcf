# A cloud GPU cluster: Slurm, with eight GPUs a node on Amazon's Elastic Fabric Adapter.
# Copy this file into inventory/, put in your own names, and remove sandbox.yml. Then each person runs:
#
#   provision run onboarding.yml --me
#   provision run job-scripts.yml --me

clusters:
  cloud:
    login: [login.cloud.example.org]
    slurm: {account: research}
    vars:
      slurm_helpers: true
      tmux: true

      job_profile: efa
      job_folder: ~/project                 # gets train.sbatch, setup.sh, tmp, hostfiles and results
      job_partition: gpu
      job_options: {nodes: 2, time: "24:00:00"}

users:
  lead:
    accounts: [cloud]                       # the login is the user's name
  new_user:
    accounts: {cloud: nuser}
    vars:
      job_exports: {NCCL_DEBUG: INFO}       # over the profile's WARN
