# Cargo's settings can name programs to run, so only the account may write them.
- name: Make cargo's folder
  file: {path: "{{ cargo_home }}", state: directory, mode: go-w}

# TOML lets a table be defined only once, so `net` is extended in the form that the file already uses.
- name: Have cargo fetch with git
  ini_file:
    # Cargo prefers the older name.
    path: "{{ cargo_home }}/{{ 'config' if found[cargo_home ~ '/config'].exists else 'config.toml' }}"
    section: net
    option: git-fetch-with-cli
    value: "true"
    ignore_spaces: true
    modify_inactive_option: false
    mode: go-w
  when: cargo_top_level.stdout is not match('\\s*net')

- name: Have cargo fetch with git, beside the other net.* settings
  lineinfile:
    path: "{{ cargo_home }}/config.toml"
    regexp: '^\s*net\s*\.\s*git-fetch-with-cli\s*='
    line: net.git-fetch-with-cli = true
    insertbefore: BOF
  when: cargo_top_level.stdout is match('\\s*net\\s*[.]')

- name: Say what cargo's settings need
  debug:
    msg: Add `git-fetch-with-cli = true` inside `net = {...}` in {{ cargo_home }}/config.toml.
  when: cargo_top_level.stdout is match('\\s*net\\s*=(?!.*git-fetch-with-cli\\s*=\\s*true)')
