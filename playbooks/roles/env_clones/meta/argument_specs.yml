argument_specs:
  main:
    short_description: Clone, patch, build and install an env's repositories.
    provision: {native: true, needs: [env_base]}
