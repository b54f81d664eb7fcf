authorized_keys: []
