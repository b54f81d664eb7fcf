- name: Let the listed keys log in
  authorized_key:
    user: "{{ ansible_user_id }}"
    key: "{{ [authorized_keys] | flatten | join('\n') }}"
