# Public keys that may log in to the account, each as its line. No key is ever removed.
authorized_keys: []
