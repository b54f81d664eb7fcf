argument_specs:
  main:
    short_description: Move dotfiles to a folder that all machines share, where each has its own home.
    provision: {native: true, needs: [preflight]}
    options:
      backups:
        description: That folder, such as ~/Backups. If it is empty, onboarding.yml leaves this role out.
        type: path
        provision: {empty: false}
      backups_storage:
        description: Where `backups` is a link to make, the shared folder that it links to. It must exist.
        type: path
      backups_must_be_mounted:
        description: Whether to refuse a `backups` that is a plain folder on the home's filesystem, as an unmounted one is.
        type: bool
      backups_projects:
        description: What `projects` links to, such as /zdata/users/$USER/projects. Its parent must exist.
        type: path
      backups_histories: &names
        description: Files that move there and always differ between machines, so the shared copy stays and the other is set aside.
        type: list
        elements: str
        provision: {empty: false}
      backups_settings: {<<: *names, description: More files that move there.}
      backups_folders: {<<: *names, description: "Folders that move there, or are made there."}
      backups_on_conflict:
        description: What to do if one of those differs from the shared copy. No copy is ever lost.
        choices: [fail, keep_shared, keep_local]
        provision: {empty: false}
      backups_list:
        description: The file there that lists the names, for a site that links them at login.
