# The URL, or the path on the target, of an installer such as Miniconda's or Miniforge's. Empty: conda is not installed.
# It goes to conda_prefix: miniconda3 in the home, or in `backups` where that is set.
conda_installer: ""

# The installer's checksum, as sha256:HEX.
conda_checksum: ""

# Envs to make there: [{name: course, packages: [python=3.11], channels: [conda-forge], pip: [torch==2.5.1]}]
# `file` names an environment.yml or an explicit list on the target, in place of `packages`.
conda_envs: []
