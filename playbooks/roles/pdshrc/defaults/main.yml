pdshrc: false
pdshrc_modules: []
pdshrc_module_scripts: [/etc/profile.d/z_modules.sh, /etc/profile.d/modules.sh, /etc/profile.d/lmod.sh]
pdshrc_conda_prefix: "{{ conda_prefix }}"
pdshrc_conda_env: base
