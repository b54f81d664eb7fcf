# Sets `areas`: per job, the folders that this target walks. It comes before any task that a schedule would run.

- name: Check that there is something to work on
  fail:
    msg: >-
      No team area is set for {{ inventory_hostname }}. Set team_work or team_areas in the inventory,
      name a folder with -e folder=PATH, or leave this target out with -l.
  when: areas_wanted.values() | flatten | length == 0

- name: See which storage the areas are on
  area_facts:
    paths: "{{ areas_wanted.values() | flatten | unique | list }}"

- name: List this target's areas for the other targets
  set_fact:
    areas_offered: >-
      {{ jobs | map(attribute='0.key') | zip(jobs | map('last') | map('extract', area_ids)) }}
  vars:
    provision_former_name: Offer to walk them
    jobs: "{{ areas_wanted | dict2items | subelements('value') }}"

- name: Assign each shared area to one of the user's targets
  set_fact:
    areas: >-
      {%- set taken = areas_elders | map('extract', hostvars, 'areas_offered') | select('defined') | sum(start=[]) -%}
      {%- set mine = {'gc': [], 'sync': [], 'report': [], 'index': []} -%}
      {%- for job, paths in areas_wanted.items() -%}
      {%-   for path in paths if [job, area_ids[path]] not in taken -%}
      {%-     set _ = mine[job].append(path) -%}
      {%-     set _ = taken.append([job, area_ids[path]]) -%}
      {%-   endfor -%}
      {%- endfor -%}
      {{ mine }}
  vars: {provision_former_name: Leave each shared area to one of the user's targets}
