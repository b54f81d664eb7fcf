# This runs first, because a later play doesn't see the targets that have failed.
- name: See whether this run is for one person
  set_fact:
    run_is_for_one_person: >-
      {{ ansible_play_hosts_all | difference(groups[provision_user]) == [] if provision_user is defined
         else ansible_play_hosts_all | map('extract', hostvars) | map(attribute='ansible_user', default='') | unique | list | length == 1 }}
