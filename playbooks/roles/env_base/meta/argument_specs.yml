argument_specs:
  main:
    short_description: Make an env's new version, with its conda and pip packages.
    provision: {native: true, needs: [env_plan]}
