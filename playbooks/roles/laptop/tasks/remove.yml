- name: Remove the host from the laptop's ssh config
  blockinfile:
    path: "{{ laptop_home }}/.ssh/config"
    marker: "{{ laptop_marker }}"
    state: absent
  delegate_to: "{{ laptop_editor }}"
  become: false
  when: laptop_ssh_alias is truthy and laptop_obstacle is falsy and (laptop_home ~ '/.ssh/config') is file
