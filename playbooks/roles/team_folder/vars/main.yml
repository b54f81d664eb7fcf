team_subfolder_paths: "{{ [team_work] | product(team_subfolders) | map('join', '/') | list }}"
