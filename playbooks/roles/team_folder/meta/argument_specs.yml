argument_specs:
  main:
    short_description: Make the folders that the team shares in team_work.
    provision: {native: true, needs: [preflight]}
    options:
      team_subfolders:
        description: Folders to make there, open to the team, such as [datasets, checkpoints]. Those that exist stay as they are.
        type: list
        elements: str
        provision: {requires: team_work}
