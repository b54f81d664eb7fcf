argument_specs:
  main:
    short_description: Let jobs run `ssh login-node`, with a key of their own that has no passphrase.
    provision:
      native: true
      needs: [{role: preflight, node_key: true}]
    options:
      node_key:
        description: Whether onboarding.yml runs this role.
        type: bool
      node_key_host:
        description: The login node's name, as compute nodes reach it.
        provision: {pattern: '[\w.:-]+', expected: a host's name, empty: false}
      node_key_port:
        description: Its ssh port.
        type: int
        provision: {pattern: "[0-9]+", expected: a port's number, empty: false}
      node_key_host_key:
        description: Its public host key, by which jobs know it.
        type: path
      node_key_options:
        description: Limits on the key, as in authorized_keys, such as from="10.*".
