argument_specs:
  main:
    short_description: Install conda, and make envs in it.
    provision:
      native: true
      uses: [shell, backups]
    options:
      conda_installer:
        description:
          - The URL, or the path on the target, of an installer such as Miniconda's or Miniforge's.
          - It installs to conda_prefix, which by default is miniconda3 in the home, or in `backups` where that is set.
      conda_checksum:
        description: The installer's checksum, as sha256:HEX.
      conda_envs:
        description: The envs to make. They need conda_installer, or the conda_prefix of a conda that is there.
        type: list
        elements: dict
        provision: {requires: conda_prefix}
        options:
          name:
            description: The env's name.
            required: true
            provision: {pattern: '\w[\w.-]*', expected: "a name of letters, digits, _, . and -", empty: false}
          packages: &names
            description: Its conda packages, such as [python=3.11].
            type: list
            provision: {or_one: true}
          channels: {<<: *names, description: The channels that they come from.}
          pip: {<<: *names, description: Its pip packages.}
          file:
            description: An environment.yml or an explicit list on the target, in place of `packages`.
            type: path
