argument_specs:
  main:
    short_description: Choose the folders that each target's upkeep works on.
    provision: {native: true}
    options:
      team_areas: &folders
        description: The folders that the team shares. By default, those of team_work, team_scratch, team_store and team_flash that are set.
        type: list
        elements: path
        provision: {or_one: true}
      clone_folders: {<<: *folders, description: "Where git_gc looks for clones. By default, the first team area."}
      disk_limits:
        description: Folders with a limit, which the disk report also measures.
        type: list
        elements: dict
        options:
          path: {description: The folder., type: path, required: true}
          max_bytes: {description: "The limit on its size, such as 5T."}
          max_inodes: {description: "The limit on its entries, such as 500K."}
          depth: {description: In place of disk_report_depth., type: int}
          max_rate: {description: In place of walk_max_rate., type: int}
          workers: {description: How many processes walk it., type: int}
      updatedb:
        description:
          - Indexes for `locate` to rebuild. One member's job is enough.
          - An index shows its readers the names that this member can see.
        type: list
        elements: dict
        provision: {other_keys: true}
        options:
          path: {description: The folder to index., type: path, required: true}
          index: {description: The index file., type: path, required: true}
      share_walks:
        description: Whether nightly.yml takes part in the team's one walk of each area. If not, the account walks them all itself.
        type: bool
      folder:
        description: For one run, work on this folder alone, as in -e folder=/work/team/datasets/new.
        type: path
