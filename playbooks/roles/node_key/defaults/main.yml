# Whether jobs can log in to the login node with `ssh login-node`, by a key of their own that has no passphrase.
node_key: false

# The login node's name and port, as compute nodes reach it.
node_key_host: "{{ ansible_nodename }}"
node_key_port: 22

# Its public host key, by which jobs know it.
node_key_host_key: /etc/ssh/ssh_host_ed25519_key.pub

# Limits on the key, as in authorized_keys, such as from="10.*".
node_key_options: ""
