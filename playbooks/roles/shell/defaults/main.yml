shell_umask: "{{ '0007' if team_group else '' }}"
shell_switch_group: true
team_folders: &usual
  CONDA_ENVS_PATH: conda
  TRANSFORMERS_CACHE: models
  HF_DATASETS_CACHE: datasets
  HF_MODULES_CACHE: modules
  HF_METRICS_CACHE: metrics
  DATASETS_CUSTOM: datasets-custom
shell_usual_folders: *usual  # what a `team_folders` of nulls alone drops from
shell_exports: {}
extra_shell_exports: {}
shell_aliases: {}
extra_shell_aliases: {}
team_start_script: "{{ team_work ~ '/start-prod' if team_work else '' }}"
locate_indexes: []
slurm_helpers: false
gsutil: false
gcloud_sdk: "{{ team_work ~ '/lib/google-cloud-sdk' if team_work else '~/google-cloud-sdk' }}"
conda_prefix: "{{ (backups or '~') ~ '/miniconda3' if backups or conda_installer else '' }}"
shell_zsh: "{{ 'zsh' in [shell_name, fresh_login.shell] or fresh_login.has_zshrc }}"
