writes text:
  task: {dest: ~/f, content: hi, mode: "0640"}
  after: {f: {text: hi, mode: "640"}}
  result:
    dest: $HOME/f
    checksum: c22b5f9178342609428d6f51b2c5af4c0bde6a42
    md5sum: 49f68a5c8493ec2c0bf489821c21fc3b
    size: 2
    state: file
writes an empty file:
  task: {dest: ~/f, content: ""}
  after: {f: ""}
writes data as JSON:
  task: {dest: ~/f, content: {a: [1]}}
  after: {f: '{"a": [1]}'}
writes any script:
  task: {dest: ~/é, content: "✓\n"}
  after: {é: "✓\n"}
changes only the mode of a file that is right:
  before: {f: hi}
  task: {dest: ~/f, content: hi, mode: go=}
  after: {f: {text: hi, mode: "600"}}
keeps the mode, group, ACL and xattrs of what it replaces:
  before: {f: {text: old, mode: "640", group: team, acl: "u:61003:rw", xattr: n}}
  task: {dest: ~/f, content: new}
  after: {f: {text: new, mode: "640", group: team, acl: "u:61003:rw", xattr: n}}
replaces a read-only file:
  before: {f: {text: old, mode: "444", xattr: n}}
  task: {dest: ~/f, content: new}
  after: {f: {text: new, mode: "444", xattr: n}}
a replaced file gains no ACL from its folder:
  before: {d/f: old, d/: {acl: "d:u:61003:rw"}}
  task: {dest: ~/d/f, content: new}
  after: {d/f: new}
warns of further hard links:
  before: {f: old, g: {hard: f}}
  task: {dest: ~/f, content: new}
  after: {f: new, g: old}
  warning: 1 more hard link
  remains: {g: old}
a new file gets the group and ACL that touch gives:
  before: {t/: {mode: "2770", group: team, acl: "d:u:61003:rwx"}}
  task: {dest: ~/t/f, content: x}
  after: {t/f: {text: x, group: team, mode: "660", acl: "u:61003:rwx,g::rwx,m::rw"}}
  result: {mode: "0660"}
keeps others from writing a start-up file under a team umask:
  umask: 0007
  task: {dest: ~/.bashrc, content: x}
  after: {.bashrc: {text: x, mode: "640"}}
writes through a link and keeps it:
  before: {$SHARED/rc: old, rc: {link: $SHARED/rc}}
  task: {dest: ~/rc, content: new}
  after: {$SHARED/rc: new}
replaces the link if told not to follow:
  before: {real: old, rc: {link: real}}
  task: {dest: ~/rc, content: old, follow: false}
  after: {rc: old}
won't write through a teammate's link:
  before: {secret: mine, t/: {mode: "775"}, t/f: {link: ../secret, owner: other}}
  task: {dest: ~/t/f, content: x}
  error: won't write through $HOME/t/f
won't write below a teammate's link:
  before: {.ssh/: {}, t/: {mode: "775"}, t/d: {link: ../.ssh, owner: other}}
  task: {dest: ~/t/d/authorized_keys, content: x}
  error: won't write through $HOME/t/d
leaves a file without force:
  before: {f: mine}
  task: {dest: ~/f, content: x, force: false, mode: "600"}
leaves a backup:
  before: {f: {text: old, mode: "600"}}
  task: {dest: ~/f, content: new, backup: true}
  after: {f: {text: new, mode: "600"}, $BACKUP: {text: old, mode: "600"}}
validates the new file:
  task: {dest: ~/f, content: good, validate: grep -q good %s}
  after: {f: good}
validate needs its placeholder:
  task: {dest: ~/f, content: x, validate: "true"}
  error: must contain %s
needs the folder:
  task: {dest: ~/no/f, content: x}
  error: Destination directory $HOME/no does not exist
names a folder that it can't write:
  before: {d/: {mode: "555"}}
  task: {dest: ~/d/f, content: x}
  error: $HOME/d is read-only
refuses text for a folder:
  before: {d/: {}}
  task: {dest: ~/d, content: x}
  error: can not use content with a dir as dest
never opens a pipe:
  before: {p: {fifo: true}}
  task: {dest: ~/p, content: x}
  error: special file
needs src or content:
  task: {dest: ~/f}
  error: 'one of the following is required: src, content'

copies a file into a folder:
  before: {d/: {}}
  task: {src: one, dest: ~/d}
  after: {d/one: "one\n"}
  result: {dest: $HOME/d/one}
makes the folder that a final slash names:
  task: {src: one, dest: ~/a/b/, directory_mode: "700", mode: "600"}
  after: {a/: {mode: "700"}, a/b/: {mode: "700"}, a/b/one: {text: "one\n", mode: "600"}}
takes no mode from the source:
  task: {src: tool, dest: ~/t}
  after: {t: "#!/bin/sh\n"}
checks the checksum:
  task: {src: one, dest: ~/f, checksum: abc}
  error: does not match the expected checksum
copies a folder:
  task: {src: tree, dest: ~/d, mode: "600"}
  after: {d/tree/a: &a {text: "a\n", mode: "600"}, d/tree/to-a: *a, d/tree/sub/b: {text: "b\n", mode: "600"}}
  result: {dest: $HOME/d/}
copies a folder's contents among what is there:
  before: {d/: {mode: "711"}, d/a: old, d/mine: x}
  task: {src: tree/, dest: ~/d, directory_mode: "700", local_follow: false}
  after: {d/a: "a\n", d/to-a: {link: a}, d/sub/: {mode: "700"}, d/sub/b: "b\n"}
makes read-only folders:
  task: {src: tree/, dest: ~/t, directory_mode: "0555", local_follow: false}
  after: {t/a: "a\n", t/to-a: {link: a}, t/sub/b: "b\n", t/sub/: {mode: "555"}, t/: {mode: "555"}}
makes read-only folders above the copy too, and validates:
  task: {src: tree, dest: ~/d/e, directory_mode: "0555", validate: test -s %s}
  after:
    {d/e/tree/a: "a\n", d/e/tree/to-a: "a\n", d/e/tree/sub/b: "b\n", d/e/tree/sub/: &closed {mode: "555"},
     d/e/tree/: *closed, d/e/: *closed, d/: *closed}
keeps a new folder that logins read from the group:
  task: {src: tree/sub/, dest: ~/.config/fish/conf.d}
  umask: 2
  after: {.config/fish/conf.d/b: "b\n"}
fills in a folder without force:
  before: {d/a: old}
  task: {src: tree/, dest: ~/d, force: false}
  after: {d/to-a: "a\n", d/sub/b: "b\n"}

copies on the target:
  before: {f: {text: x, mode: "750"}}
  task: {src: ~/f, dest: ~/g, remote_src: true}
  after: {g: x}
preserves the source's mode:
  before: {f: {text: x, mode: "750"}}
  task: {src: ~/f, dest: ~/g, remote_src: true, mode: preserve}
  after: {g: {text: x, mode: "750"}}
copies a folder on the target, with its modes and links:
  before: {s/f: {text: x, mode: "600"}, s/l: {link: f}, s/p/: {mode: "700"}}
  task: {src: ~/s, dest: ~/d, remote_src: true}
  after: {d/s/f: {text: x, mode: "600"}, d/s/l: {link: f}, d/s/p/: {mode: "700"}}
refuses to copy a folder into itself:
  before: {s/f: x}
  task: {src: ~/s/, dest: ~/s/in, remote_src: true}
  error: into itself
names a missing source on the target:
  task: {src: ~/no, dest: ~/g, remote_src: true}
  error: Source $HOME/no not found
