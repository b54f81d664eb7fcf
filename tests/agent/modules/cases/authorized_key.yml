makes a private folder and file:
  umask: 0002
  task: {user: &me "{{ account }}", key: ssh-ed25519 AAAA é}
  after: &only_key {.ssh/: &folder {mode: "700"}, .ssh/authorized_keys: {text: "ssh-ed25519 AAAA é\n", mode: "600"}}
  result: {keyfile: $HOME/.ssh/authorized_keys, state: present}
  remains: *only_key
  left: no key could log in
keeps other lines as they are:
  before: {.ssh/: *folder, .ssh/authorized_keys: "# ssh-rsa BBBB\n\nssh-rsa   CCCC  x"}
  task: {user: *me, key: "# mine\nssh-rsa BBBB\n"}
  after: {.ssh/authorized_keys: {text: "# ssh-rsa BBBB\n\nssh-rsa   CCCC  x\nssh-rsa BBBB\n", mode: "600"}}
replaces options and comment:
  before: {k: "no-pty ssh-rsa BBBB old\n"}
  task: {user: *me, path: ~/k, manage_dir: false, key: ssh-rsa BBBB, key_options: 'command="ssh-rsa A, b"', comment: new}
  after: {k: {text: "command=\"ssh-rsa A, b\" ssh-rsa BBBB new\n", mode: "600"}}
takes options in any order:
  before: {k: "no-pty,restrict ssh-rsa BBBB\n"}
  task: {user: *me, path: ~/k, key: ssh-rsa BBBB, key_options: "restrict,no-pty"}
removes every other key:
  before: {k: "# note\nssh-rsa AAAA\nnew-kind CCCC\nssh-rsa BBBB\n"}
  task: {user: *me, path: ~/k, manage_dir: false, key: ssh-rsa BBBB, exclusive: true}
  after: {k: {text: "# note\nssh-rsa BBBB\n", mode: "600"}}
removes every copy of a key:
  before: {k: "ssh-rsa AAAA one\nssh-rsa BBBB\nno-pty ssh-rsa AAAA two\n"}
  task: {user: *me, path: ~/k, manage_dir: false, key: ssh-rsa AAAA, state: absent}
  after: {k: {text: "ssh-rsa BBBB\n", mode: "600"}}
makes nothing to remove a key:
  task: {user: *me, key: ssh-rsa AAAA, state: absent}
won't remove every key:
  before: {k: "ssh-rsa AAAA\n"}
  task: {user: *me, path: ~/k, key: "", exclusive: true}
  error: would lock everyone out
refuses a comment that holds another line:
  task: {user: *me, key: ssh-rsa AAAA, comment: "x\nssh-rsa BBBB"}
  error: must each be one line
refuses what is no key:
  task: {user: *me, key: junk}
  error: "invalid key specified: junk"
refuses another account:
  task: {user: root, key: ssh-rsa AAAA}
  error: only root can change root's keys
