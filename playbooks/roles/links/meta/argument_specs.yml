argument_specs:
  main:
    short_description: Link the team's and the account's storage into the home.
    provision: {native: true, needs: [preflight]}
    options:
      team_links:
        description: Whether to make ~/prod, ~/prod-scratch, ~/prod-store and ~/prod-worksf, for the team's areas that are set.
        type: bool
      personal_links:
        description: Whether to make ~/user, ~/user-scratch and ~/user-store, for the personal areas that are set.
        type: bool
      home_links:
        description: "More links in the home, as {name: destination}. A null drops one."
        type: dict
        provision: &links
          values: {type: path}
      extra_home_links:
        description: Adds to home_links. The entries of a cluster, its groups and a user add up.
        type: dict
        provision: *links
  remove:
    short_description: Remove those links, where they still lead to the paths in the inventory.
    provision: {native: true, uses: [preflight]}
