# In a preview, no machine sees what another would have moved to the shared folder, so the controller compares what
# each would bring. As in `adopt`, folders merge if they agree on the names that both hold, and on who may read them.
- name: Predict which copies differ between machines
  set_fact:
    backups_foreseen: >-
      {%- set found, ours = [], backups_brought -%}
      {%- for machine in earlier if hostvars[machine].backups_brought.to | default('') == ours.to -%}
      {%-   for path, there in hostvars[machine].backups_brought.trees.items() if path in ours.trees -%}
      {%-     set here = ours.trees[path] -%}
      {%-     set names = here.digests.items() | reject('in', there.digests.items()) | map('first')
                          | select('in', there.digests) | list -%}
      {%-     if names or here.kind != there.kind -%}
      {%-       set _ = found.append([path, names[0] | default('.')] | path_join | normpath ~ ' differs from the one on ' ~ machine) -%}
      {%-     elif here.open_to != there.open_to and here.digests and there.digests and here.digests != there.digests
                and path not in ours.shared_already -%}
      {%-       set _ = found.append(path ~ ' is not open to the same people as the one on ' ~ machine) -%}
      {%-     endif -%}
      {%-   endfor -%}
      {%- endfor -%}
      {{ found }}
  vars:
    machines: "{{ ansible_play_hosts | sort }}"
    earlier: "{{ machines[:machines.index(inventory_hostname)] }}"
  when: backups_brought is defined

- import_tasks: conflicts.yml
