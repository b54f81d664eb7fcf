argument_specs:
  main:
    short_description: Make the team the account's default project.
    provision: {native: true, needs: [preflight]}
    options:
      default_project_command:
        description:
          - The site's command for that, such as `idrproj -d team`. It runs once, and again when this text changes.
          - With team_group, it waits until the account is a member.
