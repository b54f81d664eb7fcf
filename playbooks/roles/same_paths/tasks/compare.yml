- name: Report paths that differ between machines
  debug:
    msg: >-
      A job starts in the folder that it was submitted from, so these should be the same on every machine:
      {{ differences | trim | trim(';') }}
  vars:
    machines: >-
      {{ ansible_play_hosts | intersect(groups[provision_user]) | intersect(groups[provision_cluster]) | sort
         if provision_user is defined else ansible_play_hosts }}
    differences: >-
      {%- for path, here in real_paths.items() -%}
      {%-   for name in machines if hostvars[name].ansible_user_id | default('') == ansible_user_id
              and hostvars[name].real_paths[path] | default(here) != here -%}
      {{      path ~ ' is ' ~ (here or 'missing') ~ ' here, but ' if loop.first else '' -}}
      {{      hostvars[name].real_paths[path] or 'missing' }} on {{ name }}{{ '; ' if loop.last else ', ' }}
      {%-   endfor -%}
      {%- endfor -%}
  when: real_paths is defined and differences is truthy
