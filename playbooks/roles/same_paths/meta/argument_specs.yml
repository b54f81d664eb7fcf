argument_specs:
  main:
    short_description: See where paths lead that must be the same on all of a person's machines.
    provision: {native: true, uses: [backups]}
    options:
      same_paths:
        description: The paths. By default, with `backups`, they are the home, that folder and ~/projects.
        type: list
        elements: path
        provision: {or_one: true}
  compare:
    short_description: Report those that differ between machines.
    provision: {native: true}
