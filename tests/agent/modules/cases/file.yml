makes a folder and its parents, all with the mode:
  task: {path: ~/a/b, state: directory, mode: "0750"}
  after: {a/: {mode: "750"}, a/b/: {mode: "750"}}
  result: {path: $HOME/a/b, state: directory, mode: "0750"}
leaves the mode of a parent that exists:
  before: {a/: {}}
  task: {path: a/b/, state: directory, mode: 0700}
  after: {a/b/: {mode: "700"}}
takes a link to a folder for a folder:
  before: {real/: {}, a: {link: real}}
  task: {path: ~/a, state: directory, mode: "700"}
  after: {real/: {mode: "700"}}
  result: {state: directory}
makes a folder below a linked parent:
  before: {a: {link: $SHARED}}
  task: {path: ~/a/b, state: directory}
  after: {$SHARED/b/: {}}
makes no folder behind a dangling link:
  before: {a: {link: $SHARED/unmounted/me}}
  task: {path: ~/a/b, state: directory}
  error: is that storage mounted?
refuses a file in the folder's place:
  before: {a: x}
  task: {path: ~/a, state: directory}
  error: $HOME/a already exists as a file
refuses a file in a parent's place:
  before: {a: x}
  task: {path: ~/a/b, state: directory}
  error: Not a directory
a new folder inherits setgid and the group:
  before: {t/: {mode: "2775", group: team}}
  task: {path: ~/t/d, state: directory}
  after: {t/d/: {mode: "2755", group: team}}
keeps others from writing .ssh under a team umask:
  umask: 0007
  task: {path: ~/.ssh, state: directory}
  after: {.ssh/: {mode: "750"}}
keeps any text in a name:
  task: {path: "~/é \"q\" `x` $(y)\n-z", state: directory}
  after: {"é \"q\" `x` $(y)\n-z/": {}}
recurses with a symbolic mode:
  before: {d/: {mode: "700"}, d/f: {mode: "600"}, d/s/x: {mode: "700"}, d/s/up: {link: ..}, d/no: {link: gone}}
  task: {path: ~/d, recurse: true, mode: g+rwX}
  after: {d/: {mode: "770"}, d/f: {mode: "660"}, d/s/: {mode: "775"}, d/s/x: {mode: "770"}}
recurses through links:
  before: {d/l: {link: ../out}, out/f: x}
  task: {path: ~/d, state: directory, recurse: true, mode: o=}
  after: {d/: {mode: "750"}, out/: {mode: "750"}, out/f: {text: x, mode: "640"}}
  warning: "/out is changed too"
says that recursing opens a private file outside:
  before: {d/key: {link: ../key}, key: {text: x, mode: "600"}}
  task: {path: ~/d, recurse: true, mode: g+rX}
  after: {key: {text: x, mode: "640"}}
  warning: "set `follow: false`"
is silent about a link whose end needs no change:
  before: {d/: {mode: "700"}, d/l: {link: ../f}, d/in: {link: g}, d/g: {mode: "600"}, f: x}
  task: {path: ~/d, recurse: true, mode: g+rX}
  after: {d/: {mode: "750"}, d/g: {mode: "640"}}
recurses without following:
  before: {d/l: {link: ../out}, out/f: x}
  task: {path: ~/d, state: directory, recurse: true, follow: false, mode: o=}
  after: {d/: {mode: "750"}}
recurse needs a folder:
  task: {path: ~/f, state: file, recurse: true}
  error: recurse option requires state to be 'directory'

sets a mode:
  before: {f: x}
  task: {path: ~/f, mode: "600"}
  after: {f: {text: x, mode: "600"}}
  result: {path: $HOME/f, state: file, mode: "0600", size: 1}
sets a group, then setgid:
  before: {d/: {}}
  task: {path: ~/d, group: "{{ team }}", mode: "2775"}
  after: {d/: {group: team, mode: "2775"}}
  result: {mode: "02775"}
undo brings back the setgid bit that a new group cleared:
  before: {f: {mode: "2755"}}
  task: {path: ~/f, group: "{{ team }}"}
  after: {f: {group: team, mode: "755"}}
opens a file that its owner can't read:
  before: {f: {text: x, mode: "000"}}
  task: {path: ~/f, mode: u+rw}
  after: {f: {text: x, mode: "600"}}
sets the mode of a pipe without opening it:
  before: {p: {fifo: true}}
  task: {path: ~/p, mode: "600"}
  after: {p: {fifo: true, mode: "600"}}
sets the mode behind a link:
  before: {f: x, l: {link: f}}
  task: {path: ~/l, mode: "600"}
  after: {f: {text: x, mode: "600"}}
  result: {dest: $HOME/l, src: f, state: link}
state file makes nothing:
  task: {path: ~/f}
  error: file ($HOME/f) is absent, cannot continue
  result: {state: absent}
state file refuses a folder:
  before: {d/: {}}
  task: {path: ~/d, state: file}
  error: is directory, cannot continue
can't change another's file:
  before: {f: {owner: other}}
  task: {path: ~/f, mode: "600"}
  error: only they can change
can't give a file away:
  before: {f: x}
  task: {path: ~/f, owner: root}
  error: only root can give it
names an unknown group:
  before: {f: x}
  task: {path: ~/f, group: no-such-team}
  error: there is no group 'no-such-team'
refuses a decimal mode:
  task: {path: ~/f, mode: 644}
  error: write "0644"
refuses a decimal mode from a variable:
  vars: {wanted: 2775}
  task: {path: ~/f, mode: "{{ wanted }}"}
  error: write "2775"
refuses an unset variable in a path:
  task: {path: $NOWHERE/x, state: directory}
  error: $NOWHERE is not set
refuses attributes for a whole tree:
  before: {d/: {}}
  task: {path: ~/d, recurse: true, attributes: +d}
  error: chattr -R

touch makes an empty file:
  task: {path: ~/f, state: touch, mode: "640"}
  after: {f: {mode: "640"}}
  result: {dest: $HOME/f, size: 0}
  repeats: true
touch keeps the content:
  before: {f: {text: x, mtime: 1000}}
  task: {path: ~/f, state: touch}
  result: {changed: true}
  repeats: true
touch that preserves times settles:
  task: {path: ~/f, state: touch, access_time: preserve, modification_time: preserve}
  after: {f: ""}
sets a given time:
  before: {f: x}
  task: {path: ~/f, modification_time: "202001020304.05"}
  result: {changed: true}
refuses a time in another format:
  task: {path: ~/f, modification_time: yesterday}
  error: expected now, preserve or a time

links relative to the link's folder:
  before: {d/f: x}
  task: {path: ~/d/l, src: f, state: link}
  after: {d/l: {link: f}}
  result: {dest: $HOME/d/l, src: f, state: link, mode: "0777"}
links to a path with a variable:
  task: {path: ~/l, src: $SHARED, state: link}
  after: {l: {link: $SHARED}}
repoints a link to a folder, without entering it:
  before: {a/: {}, b/: {}, l: {link: a}}
  task: {path: ~/l, src: b, state: link}
  after: {l: {link: b}}
a link's mode goes to its source:
  before: {f: x}
  task: {path: ~/l, src: f, state: link, mode: "600"}
  after: {l: {link: f}, f: {text: x, mode: "600"}}
refuses a missing source:
  task: {path: ~/l, src: nope, state: link}
  error: "use 'force=yes' if you really want to create the link: $HOME/nope"
forces a dangling link:
  task: {path: ~/l, src: /no/such, state: link, force: true, follow: false}
  after: {l: {link: /no/such}}
refuses to replace a file by a link:
  before: {f: x, l: mine}
  task: {path: ~/l, src: f, state: link}
  error: refusing to convert from file to symlink
a forced link over the only copy can be undone:
  before: {f: x, l: {text: mine, mode: "600", xattr: n, group: team}}
  task: {path: ~/l, src: f, state: link, force: true}
  after: {l: {link: f}}
forces a link over an empty folder:
  before: {f: x, l/: {mode: "700"}}
  task: {path: ~/l, src: ~/f, state: link, force: true}
  after: {l/: null, l: {link: $HOME/f}}
never forces a link over a full folder:
  before: {f: x, l/a: mine}
  task: {path: ~/l, src: ~/f, state: link, force: true}
  error: not empty
never replaces a file by a link to itself:
  before: {f: mine}
  task: {path: ~/f, src: f, state: link, force: true}
  error: a link to itself
never replaces a file by a link that leads back to it:
  before: {f: mine, l: {link: f}}
  task: {path: ~/f, src: l, state: link, force: true}
  error: a link to itself
makes a hard link:
  before: {f: x}
  task: {path: ~/h, src: ~/f, state: hard}
  after: {h: {hard: f}}
  result: {state: hard, dest: $HOME/h}
makes a hard link inside a folder:
  before: {f: x, d/: {}}
  task: {path: ~/d, src: ~/f, state: hard}
  after: {d/f: {hard: f}}
refuses a hard link over a file:
  before: {f: x, h: y}
  task: {path: ~/h, src: ~/f, state: hard}
  error: Cannot link, file exists at destination
forces a hard link over an equal file:
  before: {f: x, h: x}
  task: {path: ~/h, src: ~/f, state: hard, force: true}
  after: {h: {hard: f}}

removes a tree, and undo brings all of it back:
  before:
    d/: {mode: "2750", group: team}
    d/f: {text: x, mode: "600", xattr: n}
    d/h: {hard: d/f}
    d/s/: {acl: "d:u:61003:rx"}
    d/s/l: {link: ../../keep}
    keep/k: y
  task: {path: ~/d, state: absent}
  after: {d/: null}
  result: {path: $HOME/d, state: absent}
removes a link, not what it points to:
  before: {d/f: x, l: {link: d}}
  task: {path: ~/l/, state: absent}
  after: {l: null}
has nothing to remove:
  task: {path: ~/a/b, state: absent}
removes nothing of a tree that it can't remove whole:
  before: {d/a: x, d/s/f: x, d/s/: {mode: "555"}}
  task: {path: ~/d, state: absent}
  error: read-only for this account
refuses a path with an empty part:
  before: {base/f: x}
  vars: {base: base, name: ""}
  task: {path: "{{ base }}/{{ name }}", state: absent}
  error: came out empty
refuses a path with an empty shell variable:
  before: {base/f: x}
  task: {path: ~/base/$EMPTY, state: absent}
  error: $EMPTY is empty
refuses the home:
  before: {f: x}
  task: {path: ~/, state: absent}
  error: is or holds the home
refuses what holds the home:
  before: {f: x}
  task: {path: ~/.., state: absent}
  error: is or holds the home
