# The same variables as onboarding gives every shell.
env_team_variables: "{{ lookup('template', 'team_variables.j2', convert_data=false) | from_json }}"
