# For a run that started after the shell role.
- import_role: {name: login_before}
  when: fresh_login.baseline is undefined

- name: Check a fresh login
  login_check:
    before: "{{ fresh_login.baseline }}"
    variables: "{{ fresh_login.variables }}"
    umask: "{{ shell_umask or omit }}"
    group: "{{ team_group if is_team_member and shell_switches else omit }}"
    aliases: "{{ dict(shell_alias_names | zip(shell_alias_names | map('extract', shell_all_aliases) | map('default', none))) }}"
    functions: "{{ ['first_node', 'makehostfile'] if slurm_helpers | bool else [] }}"
