conda_installer: ""
conda_checksum: ""
conda_envs: []
