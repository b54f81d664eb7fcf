# Only its owner can change a folder, so one that a teammate has made is left to perm-sync.yml.
- name: Make the team's folders
  file: {path: "{{ item }}", state: directory, group: "{{ team_group or omit }}", mode: g+rwxs}
  loop: "{{ team_subfolder_paths }}"
  when: not found[item].exists and team_folder_may_be_made
