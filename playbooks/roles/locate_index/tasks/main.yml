- name: Make the folders of the locate indexes
  file:
    path: "{{ item.index | dirname }}"
    state: directory
  umask: "0002"
  loop: "{{ updatedb | selectattr('path', 'in', areas.index) | list }}"
  loop_control: {label: "{{ item.index }}"}

# A site's own updatedb.conf usually leaves out network filesystems, which is where a team's files are.
- name: Rebuild the locate indexes
  command:
    argv:
      - /bin/sh
      - -c
      - updatedb -l 0 --prunefs '' --prunepaths '' --prune-bind-mounts no -U "$1" -o "$2" && chmod g+rw -- "$2"
      - updatedb
      - "{{ item.path }}"
      - "{{ item.index }}"
  changed_when: false
  loop: "{{ updatedb | selectattr('path', 'in', areas.index) | list }}"
  loop_control: {label: "{{ item.index }}"}
