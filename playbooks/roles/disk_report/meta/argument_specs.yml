argument_specs:
  main:
    short_description: Measure bytes and inodes in the team's areas, by folder and by owner.
    provision: {native: true, needs: [areas]}
    options:
      disk_report_depth:
        description: How many levels of subfolders to list.
        type: int
      walk_max_rate:
        description: As for perm_sync.
        type: int
