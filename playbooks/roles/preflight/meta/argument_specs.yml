argument_specs:
  main:
    short_description: Look at the account and its storage, and stop before any change if something is missing.
    description: Its variables describe the site, and the other roles read them. Leave out what your site lacks.
    provision:
      native: true
      uses: [backups, cargo, conda, conda_home, default_project, links, node_key, shell, team_folder, tmux]
    options:
      team_group:
        description: The team's Unix group. It must exist, but the account need not be a member yet.
        provision: {pattern: "[^-].*", expected: a group's name}
      team_work: &area
        description: "The team's main folder. It must exist. A $VAR in any of these paths needs `login_env: true` on the cluster."
        type: path
        provision: {format: full_path}
      team_scratch: {<<: *area, description: The team's scratch folder.}
      team_store: {<<: *area, description: The team's folder for long-term storage.}
      team_flash: {<<: *area, description: The team's folder on fast storage.}
      personal_work: {<<: *area, description: The account's own main folder outside its home.}
      personal_scratch: {<<: *area, description: The account's own scratch folder.}
      personal_store: {<<: *area, description: The account's own folder for long-term storage.}
