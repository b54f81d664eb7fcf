node_key_file: ~/.ssh/id_provision_nodes
node_key_alias: login-node
