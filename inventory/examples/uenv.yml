# A centre with a read-only software stack: PyTorch comes from a mounted image, and a venv goes on top.
# Copy this file into inventory/, put in your own names, and remove sandbox.yml. Then each person runs:
#
#   provision run personal-env.yml --me
#   provision run job-scripts.yml --me

clusters:
  centre:
    login: [login.centre.example.org]
    jump: gateway.centre.example.org
    login_env: true                         # resolves $SCRATCH
    slurm: {account: project1}
    vars:
      personal_scratch: $SCRATCH
      slurm_helpers: true

      personal_env:
        path: $SCRATCH/venv
        source: [/user-environment/env/default/activate.sh]   # puts the stack on PYTHONPATH
        pip: [numpy==2.1.3]                 # wins over the stack's own
        pack: true                          # also as one file, to spare Lustre

      job_profile: uenv
      job_folder: $SCRATCH/jobs
      job_venv: $SCRATCH/venv
      job_workers: 4                        # OMP_NUM_THREADS is cpus-per-task over this
      job_options:
        nodes: 2
        cpus-per-task: 72
        uenv: pytorch/v2.6.0:/user-environment
        view: default

users:
  new_user:
    accounts: {centre: nuser}
