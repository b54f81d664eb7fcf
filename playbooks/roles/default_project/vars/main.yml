# Holds the command that was last run, since sites have no common way to ask for the default project.
default_project_record: ~/.config/provision/default-project
default_project_record_text: "{{ default_project_command | trim }}\n"

default_project_is_due: >-
  {{ default_project_command is truthy and (is_team_member or not team_group)
     and default_project_recorded.stat.checksum | default('') != default_project_record_text | hash('sha1') }}

default_project_program: "{{ default_project_command.split() | first }}"
default_project_candidates: >-
  {{ [] if not default_project_command else [default_project_program] if '/' in default_project_program
     else ansible_env.PATH.split(':') | select('match', '/') | product([default_project_program]) | map('join', '/') | list }}
