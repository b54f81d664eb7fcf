argument_specs:
  main:
    short_description: Give the team's group, and group access, to all that the account owns in the team's areas.
    description: The group is team_group. Without one, only modes are synced. `provision doc perms` has the details.
    provision: {native: true, needs: [areas]}
    options:
      perms_dir_mode:
        description: The permissions that folders get.
        provision: {format: mode}
      perms_file_mode:
        description: The permissions that files get.
        provision: {format: mode}
      perms_exclude:
        description: Patterns for what is left as it is.
        type: list
        provision: {or_one: true}
      perms_hardlinks:
        description: Which files with several names are changed, those whose names are all inside the area, or all.
        choices: [inside, all]
      walk_max_rate:
        description: The most entries per second that a walk handles, to spare the metadata server. 0 sets no limit.
        type: int
      walk_wait:
        description: In nightly.yml, how many minutes to wait for teammates' walks, for all areas together.
        type: int
      own_walk_days:
        description: In nightly.yml, the account walks each area itself at least this often. With 0, it does so only when needed.
        type: int
