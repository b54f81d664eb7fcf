# The umask of every shell, in quotes. Empty leaves it alone.
shell_umask: "{{ '0007' if team_group else '' }}"

# Whether members' terminals switch to team_group.
shell_switch_group: true

# With team_work, every shell has $PROD and these variables, each a folder under it. HF_HUB_CACHE follows TRANSFORMERS_CACHE.
# Your own mapping replaces this one. A null drops a variable, and a mapping of nulls alone keeps the rest of these.
team_folders:
  CONDA_ENVS_PATH: conda
  TRANSFORMERS_CACHE: models
  HF_DATASETS_CACHE: datasets
  HF_MODULES_CACHE: modules
  HF_METRICS_CACHE: metrics
  DATASETS_CUSTOM: datasets-custom

# More variables for every shell, as {NAME: value}. Values stay text, but for a leading ~/.
shell_exports: {}

# More aliases, as {name: command}.
shell_aliases: {}

# What the alias start-prod sources. Empty: no alias.
team_start_script: "{{ team_work ~ '/start-prod' if team_work else '' }}"

# The updatedb indexes that the alias locate searches. Empty: no alias.
locate_indexes: []

# The alias myjobs, and the functions makehostfile and first_node.
slurm_helpers: false

# Whether shells get gsutil from the Google Cloud SDK in gcloud_sdk, if it is there.
gsutil: false
gcloud_sdk: "{{ team_work ~ '/lib/google-cloud-sdk' if team_work else '~/google-cloud-sdk' }}"

# A conda installation that terminals activate, if it is there. Empty: none.
conda_prefix: "{{ (backups or '~') ~ '/miniconda3' if backups or conda_installer else '' }}"

# Whether to set up zsh as well as bash.
shell_zsh: "{{ 'zsh' in [shell_name, fresh_login.shell] or fresh_login.has_zshrc }}"
