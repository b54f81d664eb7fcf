laptop_key: ""
laptop_ssh_alias: ""
laptop_forwards: []
laptop_code: ""
laptop_code_to: "~/{{ laptop_code | regex_replace('/+$', '') | basename }}"
laptop_code_exclude: [.git, .venv, .env, __pycache__, "*.pyc", .DS_Store]
