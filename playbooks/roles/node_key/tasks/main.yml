- name: Make the ssh folder
  file: {path: ~/.ssh, state: directory, mode: go-w}
  umask: "0077"

- name: Make a key for the compute nodes
  command:
    argv: [ssh-keygen, -q, -t, ed25519, -N, "", -C, compute-nodes, -f, "{{ node_key_file }}"]
    creates: "{{ node_key_file }}"
  register: node_key_made

- name: Read the public keys
  command: {argv: "{{ item }}"}
  loop:
    - [ssh-keygen, -y, -P, "", -f, "{{ node_key_file }}"]
    - [cat, --, "{{ node_key_host_key }}"]
  register: node_key_public
  changed_when: false
  check_mode: false
  when: item[0] == 'cat' or not (ansible_check_mode and node_key_made is changed)

# A preview has made no key, so it shows a placeholder.
- name: Let that key log in
  authorized_key:
    user: "{{ ansible_user_id }}"
    key: "{{ node_key_public.results[0].stdout | default('ssh-ed25519 THE+NEW+KEY') }}"
    comment: compute-nodes
    key_options: "{{ node_key_options or omit }}"

- name: Add the login node to known_hosts
  known_hosts:
    name: "{{ node_key_alias }}"
    key: "{{ node_key_alias }} {{ node_key_public.results[1].stdout.split()[:2] | join(' ') }}"
  umask: "0022"
  vars: {provision_former_name: Let jobs know the login node}

# At the top, since ssh takes the first value that it finds. `Host *` keeps what follows as general as it was.
- name: Add the login node to the ssh config
  blockinfile:
    path: ~/.ssh/config
    create: true
    mode: go-w
    insertbefore: BOF
    marker: "# {mark} provision"
    block: |
      Host {{ node_key_alias }}
          HostName {{ node_key_host }}
          Port {{ node_key_port }}
          HostKeyAlias {{ node_key_alias }}
          IdentityFile {{ node_key_file }}
          IdentitiesOnly yes
      Host *
  vars: {provision_former_name: Name the login node for jobs}
