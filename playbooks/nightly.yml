# The night's upkeep. It runs with no controller, so after `areas` it uses no registers, handlers or dates.
#
#   provision schedule add nightly.yml --at 03:00 --me
#   provision status

- name: Nightly upkeep
  hosts: all
  gather_facts: false
  roles:
    - {role: areas, tags: always}
    # Before the sync, which then also covers the packs that gc wrote.
    - {role: git_gc, tags: git_gc}
    - {role: perm_sync, tags: perm_sync}
    - {role: disk_report, tags: disk_report}
    - {role: locate_index, tags: locate_index}
