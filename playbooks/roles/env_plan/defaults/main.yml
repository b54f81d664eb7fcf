env_replace_folder: false
env_upgrade: []
env_accept_drift: false
env_is_shared: true
env_given: "{{ prod_env }}"
env_usual:
  path: "{{ team_work | default('') and team_work ~ '/conda/' ~ env_given.name | default('prod') }}"
  start: "{{ team_start_script | default(team_work | default('') and team_work ~ '/start-prod') }}"
