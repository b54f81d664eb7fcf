is_team_member: "{{ team_group is truthy and team_group | string in ansible_user_groups | map('string') | list }}"

preflight_areas: >-
  {{ {'team_work': team_work, 'team_scratch': team_scratch, 'team_store': team_store, 'team_flash': team_flash,
      'personal_work': personal_work, 'personal_scratch': personal_scratch, 'personal_store': personal_store}
     | dict2items | selectattr('value') | list }}

# All the paths that the roles need, checked together: first following links, then without following them.
preflight_followed: >-
  {{ (preflight_areas | map(attribute='value') | list + backups_storage_of_interest
      + links_listed.values() | select | list + default_project_candidates + team_subfolder_paths
      + (tmux_files if tmux | bool else []) + ([node_key_host_key] if node_key | bool else [])
      + ([cargo_home ~ '/config'] if cargo | bool else [])
      + (['~/.conda', conda_home, conda_home | dirname] if move_conda | bool else []))
     | map('string') | unique | list }}
preflight_unfollowed: >-
  {{ (links_wanted | map(attribute='path') | list + backups_entries_of_interest
      + (['~/.conda'] if move_conda | bool else []))
     | unique | list }}
