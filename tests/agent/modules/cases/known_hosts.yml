adds what ssh-keyscan printed:
  before: {.ssh/: {}}
  task: {name: H, key: "# h:22 SSH-2.0\nh ssh-rsa AAAA\nh ssh-ed25519 BBBB\n"}
  after: {.ssh/known_hosts: "h ssh-rsa AAAA\nh ssh-ed25519 BBBB\n"}
replaces only the host's key of that type:
  before: {k: "h ssh-rsa AAAA\nh ssh-ed25519 BBBB\n* ssh-rsa CCCC\n@revoked h ssh-rsa DDDD\n[h]:2 ssh-rsa EEEE"}
  task: {name: h, key: h ssh-rsa FFFF, path: ~/k}
  after: {k: "h ssh-ed25519 BBBB\n* ssh-rsa CCCC\n@revoked h ssh-rsa DDDD\n[h]:2 ssh-rsa EEEE\nh ssh-rsa FFFF\n"}
adds an authority for a pattern:
  task: {name: a.lab, key: "@cert-authority *.lab ssh-rsa AAAA", path: ~/k}
  after: {k: "@cert-authority *.lab ssh-rsa AAAA\n"}
forgets a host, but not what is revoked:
  before: {k: "[h]:2,g ssh-rsa AAAA\n@revoked [h]:2 ssh-rsa DDDD\nh ssh-rsa BBBB\n"}
  task: {name: "[h]:2", state: absent, path: ~/k}
  after: {k: "@revoked [h]:2 ssh-rsa DDDD\nh ssh-rsa BBBB\n"}
forgets one key:
  before: {k: "h ssh-rsa AAAA\nh ssh-ed25519 BBBB\n"}
  task: {name: h, key: h ssh-rsa AAAA, state: absent, path: ~/k}
  after: {k: "h ssh-ed25519 BBBB\n"}
makes no file to forget a host:
  task: {name: h, state: absent}
refuses another host's key:
  task: {name: g, key: h ssh-rsa AAAA, path: ~/k}
  error: does not match
refuses a key without a host:
  task: {name: h, key: ssh-rsa AAAA me, path: ~/k}
  error: as ssh-keyscan prints them
