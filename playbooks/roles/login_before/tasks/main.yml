- name: Ask a fresh login what it reads and has
  login_facts: {variables: "{{ shell_variables }}", aliases: "{{ shell_alias_names }}"}
