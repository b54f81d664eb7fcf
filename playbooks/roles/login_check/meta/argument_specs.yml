argument_specs:
  main:
    short_description: Log in again, and check that the shell role's settings arrive and that nothing was lost.
    provision: {native: true, needs: [preflight]}
