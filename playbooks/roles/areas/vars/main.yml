areas_of_team: "{{ [team_areas] | flatten }}"

# Where the team shares its walks. It is empty where each account walks by itself.
areas_status_dir: >-
  {{ schedule_status_dir | default([areas_of_team[0], '.provision-status'] | path_join if areas_of_team else '')
     if areas_are_nightly | default(false) and share_walks | bool and not folder else '' }}

# Per job, its folders. Those with limits come first, so that they win over the same folder without.
areas_wanted:
  gc: "{{ [folder] if folder else [clone_folders] | flatten }}"
  sync: "{{ [folder] if folder else areas_of_team }}"
  report: "{{ [folder] if folder else disk_limits | map(attribute='path') | list + areas_of_team }}"
  index: "{{ [] if folder else updatedb | map(attribute='path') | list }}"

# The same user's targets that sort before this one.
areas_elders: >-
  {%- set elders = [] -%}
  {%- set person = provision_user | default(ansible_user | default('')) -%}
  {%- set candidates = groups[provision_user] if provision_user is defined else ansible_play_batch -%}
  {%- for other in candidates if other in ansible_play_batch and other < inventory_hostname -%}
  {%-   if hostvars[other].provision_user | default(hostvars[other].ansible_user | default('')) == person -%}
  {%-     set _ = elders.append(other) -%}
  {%-   endif -%}
  {%- endfor -%}
  {{ elders }}
