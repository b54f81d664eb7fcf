argument_specs:
  main:
    short_description: Set the account's global git settings.
    provision: {native: true}
    options:
      git_settings:
        description:
          - "The settings, such as {user.name: New User, pull.ff: only}."
          - One that has several values, such as safe.directory, takes one or a list, and keeps those that it has.
        type: dict
        provision:
          values:
            type: list
            elements: str
            or_one: true
            required: true
            expected: one value or a list of them, under a whole name such as user.name
