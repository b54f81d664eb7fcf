argument_specs:
  main:
    short_description: Give tmux global options, at the top of its file, so that your own lines win.
    provision:
      native: true
      needs: [{role: preflight, tmux: true}]
    options:
      tmux:
        description: Whether onboarding.yml runs this role.
        type: bool
      tmux_options:
        description: "The options, as {name: value}."
        type: dict
        provision:
          keys: {pattern: '@?[a-z][\w-]*', expected: "an option's name, of letters, digits and -"}
