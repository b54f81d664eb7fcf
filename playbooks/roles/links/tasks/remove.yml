# Whatever the switches say today, and only where a link still leads to what the inventory names.
- name: Look at the links
  stat: {path: "~/{{ item.key }}", get_checksum: false, get_mime: false, get_attributes: false}
  loop: "{{ links_team | combine(links_personal, home_links) | dict2items | selectattr('value') | list }}"
  loop_control: {label: "~/{{ item.key }}"}
  register: links_seen

- name: Remove our links
  file: {path: "{{ item.stat.path }}", state: absent}
  loop: "{{ links_seen.results | default([]) | selectattr('stat.lnk_target', 'defined') | list }}"
  loop_control: {label: "~/{{ item.item.key }}"}
  when: item.stat.lnk_target.rstrip('/') == links_target.rstrip('/')
  vars:
    links_target: "{{ ansible_user_dir ~ item.item.value[1:] if item.item.value is match('~/') else item.item.value }}"
