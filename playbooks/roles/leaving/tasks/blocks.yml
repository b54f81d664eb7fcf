- name: Ask a fresh login what it reads
  login_facts: {tools: false}

# With `create`, a file that is missing is no error; none is made.
- name: Remove our blocks
  blockinfile: {path: "{{ item.0 }}", marker: "# {mark} provision{{ item.1 }}", state: absent, create: true}
  loop: "{{ leaving_blocks }}"
  loop_control: {label: "{{ item.0 }}"}
  register: leaving_edited

- name: Check which of those files are now empty
  stat: {path: "{{ item }}", get_checksum: false, get_mime: false, get_attributes: false}
  loop: "{{ leaving_edited.results | select('changed') | map(attribute='item.0') | unique | list }}"
  register: leaving_left
  vars: {provision_former_name: Look at what is left of those files}

# An empty .bash_profile would keep .profile from loading.
- name: Remove the files that held nothing else
  file: {path: "{{ item }}", state: absent}
  loop: >-
    {{ leaving_left.results | default([]) | selectattr('stat.isreg') | rejectattr('stat.size') | map(attribute='item') | list }}

- name: Remove the shell settings
  file: {path: "{{ item }}", state: absent}
  loop: "{{ leaving_files }}"
