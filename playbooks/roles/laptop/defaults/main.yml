# Settings for the machine that runs provision. A leading ~/ in laptop_key and laptop_code is that machine's home.

# Its key, such as ~/.ssh/id_ed25519, whose public key may then log in to the account. Empty: none.
laptop_key: ""

# The name of a Host entry for the target in its ssh config. Empty: none.
laptop_ssh_alias: ""

# That entry's forwards. 6006 is the same port on the login node; "6006:gpu01:6006" is one on another machine.
laptop_forwards: []

# A folder whose contents are copied to laptop_code_to on the target. Nothing is deleted, and newer files there stay.
laptop_code: ""
laptop_code_to: "~/{{ laptop_code | regex_replace('/+$', '') | basename }}"
laptop_code_exclude: [.git, .venv, .env, __pycache__, "*.pyc", .DS_Store]
