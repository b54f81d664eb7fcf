opens a tree to the group:
  before: {$SHARED/d/é: x, $SHARED/d/run: {text: x, mode: "755"}, $SHARED/own: {text: x, mode: "600"}}
  task: {path: $SHARED, group: "{{ team }}"}
  after:
    $SHARED/: &folder {mode: "2775", group: team}
    $SHARED/d/: *folder
    $SHARED/d/é: &file {text: x, mode: "664", group: team}
    $SHARED/d/run: {text: x, mode: "775", group: team}
    $SHARED/own: {text: x, mode: "660", group: team}
  result: {scanned: 5, fixed: 5, foreign: {}, unreadable: 0, skipped: {}}
leaves a right tree alone:
  before: {$SHARED/: *folder, $SHARED/f: *file}
  task: {path: $SHARED, group: "{{ team }}"}
  result: {scanned: 2, fixed: 0}
takes other modes, and no group:
  before: {t/f: {text: x, mode: "666"}, t/run: {text: x, mode: "700"}}
  task: {path: ~/t, dir_mode: "0750", file_mode: "g=rX,o="}
  after: {t/: {mode: "750"}, t/f: {text: x, mode: "640"}, t/run: {text: x, mode: "750"}}
walks a root within a root once:
  before: {t/: *folder, t/in/f: x}
  task: {path: [~/t/in, ~/t, ~/t/], group: "{{ team }}"}
  after: {t/in/: *folder, t/in/f: *file}
  result: {scanned: 3, fixed: 2}
resolves only the root, and changes a link's own group:
  before: {t: {link: $SHARED}, $SHARED/: *folder, $SHARED/out: {link: $HOME/own}, own: x}
  task: {path: ~/t, group: "{{ team }}"}
  after: {$SHARED/out: {link: $HOME/own, group: team}}
leaves out what is excluded:
  before: {t/: *folder, t/a.lock: x, t/d/: *folder, t/d/b.lock: x, t/d/raw/f: x, t/full/f: x, t/raw: x}
  task: {path: ~/t, group: "{{ team }}", exclude: ["*.lock", d/raw/, ~/t/full]}
  after: {t/raw: *file}
  result: {scanned: 3, skipped: {excluded: 4}}
leaves keys, setuid files and pipes:
  before:
    t/: *folder
    t/.ssh/config: x
    t/id_rsa: {text: x, mode: "600"}
    t/id_rsa.pub: x
    t/suid: {text: x, mode: "4755"}
    t/pipe: {fifo: true}
  task: {path: ~/t, group: "{{ team }}"}
  after: {t/id_rsa.pub: *file}
  result: {skipped: {private: 2, setid: 1, special: 1}}
changes a hard-linked file only if all its names are inside:
  before: {t/: *folder, t/a: x, t/b: {hard: t/a}, own: x, t/c: {hard: own}}
  task: {path: ~/t, group: "{{ team }}"}
  after: {t/a: *file}
  result: {fixed: 1, skipped: {hardlink: 1}}
changes any hard-linked file if told to:
  before: {t/: *folder, own: x, t/c: {hard: own}, t/d: {hard: own}}
  task: {path: ~/t, group: "{{ team }}", hardlinks: all}
  after: {own: *file}
  result: {fixed: 1}
gives the group real access under an ACL, and a named user no more:
  before: {t/: *folder, t/f: {text: x, group: team, acl: "u:61003:rw,g::-,m::r"}}
  task: {path: ~/t, group: "{{ team }}"}
  after: {t/f: {text: x, group: team, acl: "u:61003:r,g::rw,m::rw"}}
reads only the ACLs of wrong files if told to:
  before:
    t/: *folder
    t/f: {text: x, group: team, acl: "u:61003:rw,g::-,m::r"}
    t/looks-right: {text: x, group: team, acl: "u:61003:rw,g::-"}
  task: {path: ~/t, group: "{{ team }}", acls: wrong}
  after: {t/f: {text: x, group: team, acl: "u:61003:r,g::rw,m::rw"}}
counts what is someone else's:
  before: {t/: *folder, t/f: {text: x, owner: other}}
  task: {path: ~/t, group: "{{ team }}"}
  result: {fixed: 0, foreign: {"61003": 1}}
refuses a missing root:
  before: {t/f: x}
  task: {path: [~/t, ~/none], group: "{{ team }}"}
  error: does not exist
refuses a file:
  before: {f: x}
  task: {path: ~/f}
  error: is not a folder
refuses an empty path:
  task: {path: ""}
  error: the path is empty
refuses an empty list:
  task: {path: []}
  error: the list is empty
refuses an empty variable:
  task: {path: $EMPTY/}
  error: $EMPTY is empty
refuses the home, also through a link:
  before: {$SHARED/l: {link: $HOME}}
  task: {path: $SHARED/l}
  error: it is a home
refuses what holds the home:
  task: {path: ~/..}
  error: it is a home, or contains one
refuses a folder of keys:
  before: {.ssh/config: x}
  task: {path: ~/.ssh}
  error: it holds keys
refuses a group that the account is not in:
  task: {path: $SHARED, group: "61999"}
  error: not in the group 61999
refuses to make data executable:
  task: {path: $SHARED, file_mode: g+rwx}
  error: write X for execute
refuses to shut owners out:
  task: {path: $SHARED, dir_mode: "0660"}
  error: keep u+rx
refuses no workers:
  task: {path: $SHARED, workers: 0}
  error: expected 1 or more
