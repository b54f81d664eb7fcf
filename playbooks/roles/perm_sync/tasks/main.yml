- name: Sync permissions
  perms:
    path: "{{ item }}"
    group: "{{ team_group | default(omit, true) }}"
    dir_mode: "{{ perms_dir_mode }}"
    file_mode: "{{ perms_file_mode }}"
    # A member's summary is trusted only while nobody else can write it.
    exclude: "{{ [perms_exclude, '.provision-status', schedule_status_dir | default('')] | flatten | select | list }}"
    hardlinks: "{{ perms_hardlinks }}"
    max_rate: "{{ walk_max_rate }}"
  loop: "{{ areas.sync }}"
