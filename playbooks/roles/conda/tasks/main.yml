- name: Install conda
  conda_install:
    prefix: "{{ conda_prefix }}"
    installer: "{{ conda_installer }}"
    checksum: "{{ conda_checksum or omit }}"
  register: conda_installed
  when: conda_installer is truthy

# By prefix: by name, they would go to the team's CONDA_ENVS_PATH once the shell settings are in effect.
- name: Make the conda envs
  conda_env:
    prefix: "{{ conda_prefix }}/envs/{{ item.name }}"
    executable: "{{ conda_installed.executable | default(conda_prefix ~ '/bin/conda', true) }}"
    packages: "{{ omit if item.file is defined and item.packages is undefined
                  else [item.packages | default([]), ['pip'] if item.pip | default([]) else []] | flatten }}"
    channels: "{{ item.channels | default(omit) }}"
    file: "{{ item.file | default(omit) }}"
  loop: "{{ conda_envs or [] }}"
  loop_control: {label: "{{ item.name }}"}

- name: Add their pip packages
  pip:
    name: "{{ item.pip }}"
    executable: "{{ conda_prefix }}/envs/{{ item.name }}/bin/pip"
  loop: "{{ conda_envs | selectattr('pip', 'defined') | selectattr('pip') | list }}"
  loop_control: {label: "{{ item.name }}"}
