argument_specs:
  main:
    short_description: Write ~/.pdshrc, which commands started by pdsh source to get modules, caches and conda.
    provision:
      native: true
      uses: [preflight, shell, backups, conda]
    options:
      pdshrc:
        description: Whether onboarding.yml runs this role.
        type: bool
      pdshrc_modules:
        description: The modules to load.
        type: list
        elements: str
      pdshrc_module_scripts:
        description: The scripts that may define `module`. The first that exists is read.
        type: list
        elements: path
        provision: {when: pdshrc_modules}
      pdshrc_conda_prefix:
        description: The conda installation. If it is empty, the conda that a module provides is used.
        type: path
      pdshrc_conda_env:
        description: The env to activate.
