job_profile: plain
job_folder: ~/jobs
job_name: train
job_account: "{{ provision_slurm.account | default('') }}"
job_partition: ""
job_options: {}
job_exports: {}
job_command: ""
job_venv: ""
job_conda_env: ""
job_conda_prefix: "{{ conda_prefix | default(backups | default('~', true) ~ '/miniconda3', true) }}"
job_setup: "{{ job_folder }}/setup.sh"
job_workers: 1
job_subfolders: [results]
