argument_specs:
  main:
    short_description: Check an env's new version, put it in use, and write the script that starts it.
    provision: {native: true, needs: [env_clones], uses: [shell]}
