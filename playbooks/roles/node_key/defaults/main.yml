node_key: false
node_key_host: "{{ ansible_nodename }}"
node_key_port: 22
node_key_host_key: /etc/ssh/ssh_host_ed25519_key.pub
node_key_options: ""
