# The kind of site: plain, efa, uenv or course. vars/main.yml has the settings of each.
job_profile: plain

# The project's folder, and the script's name: NAME.sbatch, with its settings in NAME.env.sh.
job_folder: ~/jobs
job_name: train

# The account and the partition. Empty leaves them to Slurm.
job_account: "{{ provision_slurm.account | default('') }}"
job_partition: ""

# sbatch's long options, over the profile's: {nodes: 4, exclusive: true}. false drops one.
job_options: {}

# Variables, over the profile's: {NCCL_DEBUG: INFO}. Values stay text, but for a leading ~/. null drops one.
job_exports: {}

# The shell command that each task runs if sbatch is given none. Empty: the profile's, which is a quick check.
job_command: ""

# A venv, or a conda env by name or path, that the job activates.
job_venv: ""
job_conda_env: ""
job_conda_prefix: "{{ conda_prefix | default(backups | default('~', true) ~ '/miniconda3', true) }}"

# A personal script that the job reads last. It is made if it is missing, and never changed.
job_setup: "{{ job_folder }}/setup.sh"

# The worker processes of a task, which share its cores through OMP_NUM_THREADS in the uenv profile.
job_workers: 1

# Folders to make in job_folder, besides tmp and hostfiles, which the script itself uses.
job_subfolders: [results]
