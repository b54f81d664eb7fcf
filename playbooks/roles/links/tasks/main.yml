- name: Link the storage areas into the home
  file: {path: "{{ item.path }}", src: "{{ item.to }}", state: link, follow: false}
  loop: "{{ links_wanted }}"
  loop_control: {label: "{{ item.path }}"}
