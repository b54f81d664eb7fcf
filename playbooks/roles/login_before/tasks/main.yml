- name: Collect a new login's start-up files and settings
  login_facts: {variables: "{{ shell_variables }}", aliases: "{{ shell_alias_names }}"}
