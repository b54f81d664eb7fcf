argument_specs:
  main:
    short_description: Rebuild the indexes for `locate` that `updatedb` lists.
    provision: {native: true, needs: [areas]}
