- name: Measure bytes and inodes
  disk_usage: "{{ {'path': item, 'depth': disk_report_depth, 'max_rate': walk_max_rate, 'status_dir': areas_status_dir | default(omit, true)} | combine(limits) }}"
  vars:
    limits: "{{ disk_limits | selectattr('path', '==', item) | list }}"
  loop: "{{ areas.report }}"
