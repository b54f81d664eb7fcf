# Several machines run this at once on one shared folder, and any of them may get there first.

- name: Link the shared folder into the home
  file: {path: "{{ backups }}", src: "{{ backups_storage }}", state: link, follow: false}
  when: backups_storage is truthy

- name: Make the projects folder
  file: {path: "{{ backups_projects }}", state: directory}
  when: backups_projects is truthy

- name: Link it into the shared folder
  file: {path: "{{ backups }}/projects", src: "{{ backups_projects }}", state: link, follow: false}
  when: backups_projects is truthy

# In one write, so that two machines don't each make a part of it.
- name: Write the list of names that the site links
  copy: {dest: "{{ backups }}/{{ backups_list }}", content: "{{ backups_names | join('\n') }}\n", force: false, mode: go-w}
  vars: {provision_former_name: List the names for the site to link}

- name: Add the names to an existing list
  lineinfile: {path: "{{ backups }}/{{ backups_list }}", line: "{{ item }}"}
  loop: "{{ backups_names }}"
  vars: {provision_former_name: Add the names to a list that was there}

# Made here and then moved, under adopt's lock: another machine may be moving its own there just now.
- name: Make the folders that are missing in this home
  file: {path: "~/{{ item }}", state: directory}
  loop: "{{ backups_folders | select('in', backups_missing) | list }}"
  vars: {provision_former_name: Make the folders that this home lacks}

# Also where there is no shared copy yet: whichever machine brings or first writes one, all then have it.
- name: Link the files that are missing in this home
  file: {path: "~/{{ item }}", src: "{{ backups }}/{{ item }}", state: link, force: true, follow: false}
  loop: "{{ backups_missing | reject('in', backups_folders) | list }}"
  vars: {provision_former_name: Link the names that this home lacks}

- name: Move the history files to the shared folder
  adopt: {path: "~/{{ item }}", to: "{{ backups }}/{{ item }}", on_conflict: keep_shared}
  loop: "{{ backups_histories | select('in', backups_local) | list }}"

- name: Say what is not shared
  debug:
    msg: "Left as they are, and not in {{ backups }}: {{ backups_left | trim | trim(';') }}"
  when: backups_left is truthy

# The site may have linked these before they existed.
- name: Make the shared folders
  file: {path: "{{ backups }}/{{ item }}", state: directory}
  loop: "{{ backups_folders | reject('in', backups_local + backups_missing) | list }}"

- name: Checksum the files that this machine would move
  tree_digests: {paths: "{{ backups_moving | select('in', backups_local) | map('regex_replace', '^', '~/') | list }}"}
  register: backups_own
  when: backups_is_foreseeing

- name: Look at the shared copies
  stat: {path: "{{ backups }}/{{ item[2:] }}", get_checksum: false, get_mime: false, get_attributes: false}
  loop: "{{ backups_own.trees | default({}) | list }}"
  register: backups_shared

# A conflict does not stop the other tasks. It fails the target at the end.
- name: Move the settings to the shared folder
  adopt:
    path: "~/{{ item }}"
    to: "{{ backups }}/{{ item }}"
    on_conflict: "{{ backups_on_conflict }}"
    conflict_advice: "{{ backups_conflict_advice }}"
  loop: "{{ backups_moving }}"
  register: backups_moved
  failed_when: backups_moved is failed and backups_moved.conflict is not defined

- name: Record the files that this machine would move
  set_fact:
    backups_brought:
      to: "{{ [provision_cluster | default(''), ansible_user_id, backups_real if backups_is_link else backups] }}"
      trees: "{{ backups_own.trees }}"
      shared_already: "{{ backups_shared.results | selectattr('stat.exists') | map(attribute='item') | list }}"
  when: backups_is_foreseeing

- import_tasks: conflicts.yml
  when: not backups_compared_later
