# Only reads and checks. The other roles use `found` (following links) and `entries`
# (not following links), both by path, so that all their changes are sent in one batch.

- name: Look at storage and start-up files
  stat: {path: "{{ item }}", follow: true, get_checksum: false, get_mime: false, get_attributes: false}
  loop: "{{ preflight_followed }}"
  register: preflight_found

- name: Look at links
  stat: {path: "{{ item }}", get_checksum: false, get_mime: false, get_attributes: false}
  loop: "{{ preflight_unfollowed }}"
  register: preflight_entries

- name: Look at the default project
  stat: {path: "{{ default_project_record }}", get_mime: false, get_attributes: false}
  register: default_project_recorded
  when: default_project_command is truthy

- name: Look at cargo's settings
  command:
    argv: [sed, -n, -e, '/^[[:space:]]*\[/q', -e, '/^[[:space:]]*net[[:space:]]*[.=]/p', "{{ cargo_home }}/config.toml"]
    removes: "{{ cargo_home }}/config.toml"
  register: cargo_top_level
  changed_when: false
  check_mode: false
  when: cargo | bool

- name: Look up the team group
  command: {argv: [getent, group, "{{ team_group }}"]}
  register: preflight_group
  changed_when: false
  failed_when: false
  check_mode: false
  when: team_group is truthy and not is_team_member

- name: Record the files and links that were found
  set_fact:
    found: "{{ dict(preflight_followed | zip(preflight_found.results | default([]) | map(attribute='stat'))) }}"
    entries: "{{ dict(preflight_unfollowed | zip(preflight_entries.results | default([]) | map(attribute='stat'))) }}"
  vars: {provision_former_name: Note what is there}

- name: Check the team group and the storage
  assert:
    that: not problems
    fail_msg: "{{ problems | trim }}"
    quiet: true
  vars:
    problems: |-
      {% if preflight_group.rc | default(0) != 0 %}
      There is no group {{ team_group }}: correct team_group (this account is in {{ ansible_user_groups | join(', ') }}).
      {% endif %}
      {% for area in preflight_areas if not found[area.value].isdir | default(false) %}
      There is no folder {{ area.value }}: have the storage mounted, or correct {{ area.key }}.
      {% endfor %}
      {% if move_conda | bool and not found[conda_home | dirname].writeable | default(false) %}
      This account can't make {{ conda_home }}: have the storage mounted, or correct conda_home.
      {% endif %}
      {% if node_key | bool and not found[node_key_host_key].readable | default(false) %}
      There is no {{ node_key_host_key }} to read: set node_key_host_key to a public host key of the login node.
      {% endif %}
      {% for link in links_wanted if entries[link.path].exists and not entries[link.path].islnk %}
      {{ link.path }} already exists and should be a link to {{ link.to }}: move it, and run again.
      {% endfor %}
      {% for name, to in links_listed.items() if to and not found[to].exists and to | normpath not in links_new_folders %}
      There is no {{ to }} for ~/{{ name }} to link to: correct {{ 'extra_' * (name in extra_home_links) }}home_links.
      {% endfor %}
      {% if default_project_is_due and default_project_candidates | map('extract', found) | selectattr('exists') | list == [] %}
      There is no program {{ default_project_program }}: correct default_project_command, or set `login_env: true` if only login shells have it.
      {% endif %}
      {% if backups %}
      {%   set storage = found[backups_storage or backups] %}
      {%   if not storage.isdir | default(false) %}
      There is no folder {{ backups_storage or backups }}: have the storage mounted, or {{ 'correct backups_storage' if backups_storage else 'set backups_storage to the folder that it should link to' }}.
      {%   elif not storage.writeable %}
      This account can't write in {{ backups_storage or backups }}: ask the site for access.
      {%   elif backups_storage and entries[backups].exists and not entries[backups].islnk %}
      {{ backups }} already exists and should be a link to {{ backups_storage }}: move it, or leave out backups_storage.
      {%   elif not backups_storage and backups_must_be_mounted | bool and not entries[backups].islnk and storage.dev == found['~'].dev %}
      {{ backups }} is a plain folder on the home's filesystem: have the storage mounted, or set `backups_must_be_mounted: false` if it is shared anyway.
      {%   endif %}
      {%   if backups_projects and not found[backups_projects | dirname].isdir | default(false) %}
      There is no folder {{ backups_projects | dirname }}: have the storage mounted, or correct backups_projects.
      {%   endif %}
      {% endif %}

- name: Say that the account is not in the team group
  debug:
    msg: >-
      This account is not in the group {{ team_group }} yet, so its shells keep their own group.
      Ask the site to add it, and run this again.
  when: team_group is truthy and not is_team_member
