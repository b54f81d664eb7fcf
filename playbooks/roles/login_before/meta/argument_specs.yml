argument_specs:
  main:
    short_description: Record what a new login has, for the shell and login_check roles.
    provision: {native: true, needs: [preflight]}
