conda_env_keys: [name, packages, channels, file, pip]
