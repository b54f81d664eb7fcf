# The nightly upkeep. It runs with no controller, so after `areas` it uses no registers, handlers or dates.
#
#   provision schedule add nightly.yml --at 03:00 --me
#   provision status

- name: Nightly upkeep
  hosts: all
  gather_facts: false
  vars:
    areas_are_nightly: true
  roles:
    - {role: areas, tags: always}
    # The team's one walk of each area. The next two roles take their clones and their figures from it.
    - {role: perm_sync, tags: perm_sync}
    - {role: git_gc, tags: git_gc}
    - {role: disk_report, tags: disk_report}
    - {role: locate_index, tags: locate_index}
  tasks:
    # So that `provision env diff PREFIX@last-good PREFIX` has a snapshot to compare with, for anybody in the team.
    - name: Snapshot the production env
      tags: env_snapshot
      when: prod_env is defined and prod_env.owner | default('all') in ['all'] + group_names
      env_record:
        path: "{{ prod_env.path | default(team_work ~ '/conda/' ~ prod_env.name | default('prod')) }}"
        checks: "{{ prod_env.checks | default([], true) }}"
      activate: {source: "{{ prod_env.source | default([]) }}", modules: "{{ prod_env.modules | default([]) }}"}
      environment: "{{ prod_env.variables | default({}) }}"
