- name: Report copies that differ
  fail:
    msg: >-
      {{ conflicts | join('; ') }}. {{ 'A run will leave' if ansible_check_mode else 'The run has left' }} these copies
      as they are. {{ backups_conflict_advice }}.
  vars:
    provision_former_name: Say how to settle copies that differ
    conflicts: >-
      {{ backups_moved.results | default([]) | selectattr('conflict', 'defined') | map(attribute='conflict') | list
         + backups_foreseen | default([]) }}
  when: conflicts is truthy
