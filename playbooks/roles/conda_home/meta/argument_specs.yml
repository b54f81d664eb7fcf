argument_specs:
  main:
    short_description: Move ~/.conda off a small home, and leave a link.
    provision:
      native: true
      needs: [{role: preflight, move_conda: true}]
    options:
      move_conda:
        description: Whether onboarding.yml runs this role. The backups role also moves ~/.conda, so use only one of them.
        type: bool
        provision: {excludes: backups}
      conda_home:
        description: Where it goes. Give each user a folder of their own, since in a common one, one user's cache breaks the next one's.
        type: path
        provision: {empty: false, expected: "a place for ~/.conda (set personal_work, or conda_home)"}
