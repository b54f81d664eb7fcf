- name: Set git's settings
  git_config:
    scope: global
    name: "{{ item.key }}"
    value: >-
      {{ item.value | string | lower if item.value is boolean
         else item.value | string if item.value is string or item.value is not sequence else item.value }}
    add_mode: auto
  loop: "{{ git_settings | dict2items }}"
  loop_control: {label: "{{ item.key }}"}
  # They can name programs to run, so a new file must not be open to the team.
  umask: "0022"
