argument_specs:
  main:
    short_description: Give every shell the team's umask, variables, aliases and group.
    provision: {native: true, needs: [preflight]}
    options:
      shell_umask:
        description: The umask of every shell, in quotes. Empty leaves it alone.
        provision:
          pattern: "0?0[0-7]{2}"
          expected: a umask in quotes that leaves the owner's permissions on, such as "0007"
      shell_switch_group:
        description: Whether members' terminals switch to team_group.
        type: bool
      team_folders:
        description:
          - With team_work, every shell has $PROD and these variables, each a folder under it.
          - HF_HUB_CACHE follows TRANSFORMERS_CACHE. Your own mapping replaces the default one.
          - A null drops a variable, and a mapping of nulls alone keeps the other defaults.
        type: dict
        provision: &variables
          keys: {format: variable_name}
          values: {type: str, expected: one value}
      shell_exports:
        description: "More variables for every shell, as {NAME: value}. Values stay text, but for a leading ~/. A null drops one."
        type: dict
        provision: *variables
      extra_shell_exports:
        description: Adds to shell_exports. The entries of a cluster, its groups and a user add up.
        type: dict
        provision: *variables
      shell_aliases:
        description: "More aliases, as {name: command}. A null drops one."
        type: dict
        provision: &aliases
          keys: {pattern: "[A-Za-z0-9_.][A-Za-z0-9_.-]*", expected: "an alias name of letters, digits, _, . and -"}
          values: {type: str, expected: one value}
      extra_shell_aliases:
        description: Adds to shell_aliases. The entries of a cluster, its groups and a user add up.
        type: dict
        provision: *aliases
      team_start_script:
        description: What the alias start-prod sources. If it is empty, there is no such alias.
        type: path
        provision: {format: full_path}
      locate_indexes:
        description: The updatedb indexes that the alias locate searches.
        type: list
        elements: path
      slurm_helpers:
        description: Whether shells get the alias myjobs, and the functions makehostfile and first_node.
        type: bool
      gsutil:
        description: Whether shells get gsutil from the Google Cloud SDK in gcloud_sdk, if it is there.
        type: bool
      gcloud_sdk:
        description: The folder of the Google Cloud SDK.
        type: path
        provision: {format: full_path, when: gsutil | bool}
      conda_prefix:
        description: A conda installation that terminals activate, if it is there. The conda role installs to it.
        type: path
        provision: {format: full_path}
      shell_zsh:
        description: Whether to set up zsh as well as bash. By default, only for an account that uses it.
        type: bool
