# Whether to write ~/.pdshrc, which commands started by pdsh source to get modules, caches and conda.
pdshrc: false

# The modules to load, and the scripts that may define `module`: the first that exists is read.
pdshrc_modules: []
pdshrc_module_scripts: [/etc/profile.d/z_modules.sh, /etc/profile.d/modules.sh, /etc/profile.d/lmod.sh]

# The conda installation and the env to activate. Without a prefix, the conda that a module provides is used.
pdshrc_conda_prefix: "{{ conda_prefix }}"
pdshrc_conda_env: base
