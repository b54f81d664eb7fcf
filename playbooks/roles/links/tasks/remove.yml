# Ignores team_links and personal_links. Removes a link only if it still points to the path in the inventory.
- name: Look at the links
  stat: {path: "~/{{ item.key }}", get_checksum: false, get_mime: false, get_attributes: false}
  loop: "{{ links_team | combine(links_personal, links_listed) | dict2items | selectattr('value') | list }}"
  loop_control: {label: "~/{{ item.key }}"}
  register: links_seen

- name: Remove our links
  file: {path: "{{ item.stat.path }}", state: absent}
  loop: "{{ links_seen.results | default([]) | selectattr('stat.lnk_target', 'defined') | list }}"
  loop_control: {label: "~/{{ item.item.key }}"}
  when: item.stat.lnk_target.rstrip('/') == links_target.rstrip('/')
  vars:
    links_target: "{{ ansible_user_dir ~ item.item.value[1:] if item.item.value is match('~/') else item.item.value }}"
