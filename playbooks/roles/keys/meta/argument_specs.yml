argument_specs:
  main:
    short_description: Let public keys log in to the account.
    provision: {native: true}
    options:
      authorized_keys:
        description: The keys, each as its line. No key is ever removed.
        type: list
        elements: str
        provision: {or_one: true}
