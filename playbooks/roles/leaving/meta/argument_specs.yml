argument_specs:
  check:
    short_description: Stop an offboarding that is for several people.
    description: This is the first part of offboarding.yml. It follows laptop's `whose`.
    provision: {native: true, uses: [preflight]}
    options:
      offboarding_several:
        description: Whether one run may offboard several people. Otherwise a forgotten -l would offboard the whole team.
        type: bool
  schedules:
    short_description: Remove the account's schedules.
    provision: {native: true}
  blocks:
    short_description: Remove onboarding's blocks and shell settings.
    provision: {native: true}
  warnings:
    short_description: Warn of unpushed work, and of shared envs that need private folders.
    provision:
      native: true
      uses: [preflight, areas]
    options:
      private_folders:
        description: The folders that go away with the user. By default, the home, the personal areas and the backups.
        type: list
        elements: path
        provision: {or_one: true}
      offboarding_depth:
        description: How many levels deep to look for clones and envs.
        type: int
