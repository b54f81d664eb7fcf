- name: Sync permissions
  perms:
    path: "{{ item }}"
    group: "{{ team_group | default(omit, true) }}"
    dir_mode: "{{ perms_dir_mode }}"
    file_mode: "{{ perms_file_mode }}"
    # A member's summary is trusted only while nobody else can write it.
    exclude: "{{ [perms_exclude, schedule_status_dir | default('')] | flatten | select | list }}"
    hardlinks: "{{ perms_hardlinks }}"
    max_rate: "{{ walk_max_rate }}"
    status_dir: "{{ areas_status_dir | default(omit, true) }}"
    measure: "{{ disk_limits | default([]) | map(attribute='path') | list }}"
    measure_depth: "{{ ([disk_report_depth | default(1)] + disk_limits | default([]) | map(attribute='depth', default=0) | list) | map('int') | max }}"
    wait: "{{ walk_wait }}"
    own_walk_days: "{{ own_walk_days }}"
  loop: "{{ areas.sync }}"
