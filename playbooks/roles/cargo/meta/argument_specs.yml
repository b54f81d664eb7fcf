argument_specs:
  main:
    short_description: Have cargo fetch with the git command, which knows the site's proxy and keys.
    provision:
      native: true
      needs: [{role: preflight, cargo: true}]
    options:
      cargo:
        description: Whether onboarding.yml runs this role.
        type: bool
      cargo_home:
        description: The folder of cargo's settings.
        type: path
