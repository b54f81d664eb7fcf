# These are only linked. Their owner decides whether to move a conda installation or a tree of projects.
backups_unmoved: "{{ (['projects'] if backups_projects else []) + ['miniconda3'] }}"
backups_names: "{{ backups_settings + backups_histories + backups_folders + backups_unmoved }}"

backups_storage_of_interest: >-
  {{ ['~', backups_storage or backups, backups_projects | dirname] | select | list if backups else [] }}
backups_entries_of_interest: >-
  {{ [backups, backups_storage, backups_projects] | select | list
     + backups_names | map('regex_replace', '^', '~/') | list if backups else [] }}

# Each name with what the home has under it.
backups_home: "{{ backups_names | zip(backups_names | map('regex_replace', '^', '~/') | map('extract', entries)) | list }}"
backups_missing: "{{ backups_home | rejectattr('1.exists') | map('first') | list }}"
backups_local: "{{ backups_home | selectattr('1.exists') | rejectattr('1.islnk') | map('first') | list }}"
backups_moving: >-
  {{ backups_settings | select('in', backups_local) | list
     + backups_folders | select('in', backups_local + backups_missing) | list }}
backups_is_link: "{{ backups_storage is truthy or entries[backups].islnk }}"

# True where a later play imports compare.yml, which then reports the conflicts.
backups_compared_later: false
backups_is_foreseeing: "{{ ansible_check_mode and backups_compared_later and backups_on_conflict == 'fail' }}"
backups_conflict_advice: >-
  Merge them and run again, or choose with -e backups_on_conflict=keep_shared or keep_local, which sets the other copy aside

backups_left: >-
  {%- for name, entry in backups_home if entry.exists -%}
  {%-   if not entry.islnk -%}
  {{      '~/' ~ name ~ ' (move it yourself); ' if name in backups_unmoved else '' }}
  {%-   elif not ('/' ~ entry.lnk_target).endswith('/' ~ backups | basename ~ '/' ~ name)
          and entry.lnk_source not in [backups_real ~ '/' ~ name, backups_projects_real] -%}
  {{      '~/' ~ name ~ ' (a link to ' ~ entry.lnk_target ~ '); ' }}
  {%-   endif -%}
  {%- endfor -%}

backups_real: "{{ entries[backups_storage or backups].lnk_source | default(found[backups_storage or backups].path) }}"
backups_projects_real: >-
  {{ entries[backups_projects].lnk_source
     | default(found[backups_projects | dirname].path ~ '/' ~ backups_projects | basename) if backups_projects else '' }}
