default_project_command: ""
