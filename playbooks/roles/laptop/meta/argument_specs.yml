argument_specs:
  main:
    short_description: Connect the machine that runs provision with the account, by its key, its ssh config and its code.
    description: A leading ~/ in laptop_key and laptop_code is that machine's home.
    provision: {native: true}
    options:
      laptop_key:
        description: Its key, such as ~/.ssh/id_ed25519, whose public key may then log in to the account.
        type: path
        provision:
          pattern: '(?!.*[$][{])(/|~/)[^\r\n"\\]*'
          expected: a path that starts with / or ~/, without the quotes, backslashes and variables that an ssh config forbids
      laptop_ssh_alias:
        description: The name of a Host entry for the target in its ssh config.
        provision: {pattern: '\w[\w.-]*', expected: "a name of letters, digits, _, . and -"}
      laptop_forwards:
        description: That entry's forwards. 6006 is the same port on the login node, and "6006:gpu01:6006" one on another machine.
        type: list
        elements: str
        provision:
          or_one: true
          pattern: '[0-9]{1,5}(:[\w.-]+:[0-9]{1,5})?'
          expected: a port, or PORT:HOST:PORT
          when: laptop_ssh_alias
      laptop_code:
        description: A folder whose contents are copied to the target. Nothing is deleted, and newer files there stay.
        type: path
        provision: {pattern: '(/|~/)[^\r\n]*', expected: a path that starts with / or ~/}
      laptop_code_to:
        description: The folder that they are copied to.
        type: path
      laptop_code_exclude:
        description: The names that are left out.
        type: list
        elements: str
        provision: {or_one: true}
  whose:
    short_description: See whether the run is for one person, as it must be for anything of the laptop to be used.
    provision: {native: true}
  remove:
    short_description: Remove the Host entry. It follows `whose`.
    provision: {native: true}
