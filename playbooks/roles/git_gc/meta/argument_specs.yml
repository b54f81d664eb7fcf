argument_specs:
  main:
    short_description: Pack the account's git clones in the team's areas.
    provision: {native: true, needs: [areas]}
    options:
      git_gc_depth:
        description: How many levels below each of clone_folders to look for clones.
        type: int
      git_gc_prune:
        description: Whether to drop old unreachable objects too. That can break a clone which borrows objects from another.
        type: bool
