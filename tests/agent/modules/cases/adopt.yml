does nothing if neither exists:
  task: {path: ~/c, to: $FAR/no/c}
  result: {moved: false, kept: null}
moves within the home, and undo moves it back:
  before: {c/f: x, Backups/: {}}
  task: {path: ~/c, to: ~/Backups/c}
  after: {c/: null, c: {link: $HOME/Backups/c}, Backups/c/f: x}
  result: {moved: true, kept: null}
moves a file, and undo leaves the shared copy:
  before: {rc: {text: x, mode: "600"}}
  task: {path: ~/rc, to: $SHARED/rc}
  after: {rc: {link: $SHARED/rc}, $SHARED/rc: {text: x, mode: "600"}}
  remains: {$SHARED/rc: {text: x, mode: "600"}}
moves across filesystems with modes, groups and links:
  before: {c/é: {text: x, mode: "400", group: team}, c/h: {hard: c/é}, c/ro/l: {link: ../h}, c/ro/: {mode: "555"}}
  task: {path: ~/c, to: $FAR/c}
  remains: &copy
    $FAR/c/é: {text: x, mode: "400", group: team}
    $FAR/c/h: {hard: $FAR/c/é}
    $FAR/c/ro/l: {link: ../h}
    $FAR/c/ro/: {mode: "555"}
  after: {c/: null, c: {link: $FAR/c}, <<: *copy}
moves a read-only folder:
  before: {c/f: x, c/: {mode: "555"}, Backups/: {}}
  task: {path: ~/c, to: ~/Backups/c}
  after: {c/: null, c: {link: $HOME/Backups/c}, Backups/c/f: x, Backups/c/: {mode: "555"}}
links if only the shared copy exists:
  before: {$FAR/c/f: x}
  task: {path: ~/.config/c, to: $FAR/c}
  after: {.config/c: {link: $FAR/c}}
  result: {moved: false}
accepts a link that is spelt another way:
  before: {Backups/c: x, c: {link: Backups/c}}
  task: {path: ~/c, to: ~/Backups/c}
accepts a parent that is linked already:
  before: {$FAR/cache/c: x, .cache: {link: $FAR/cache}}
  task: {path: ~/.cache/c, to: $FAR/cache/c}
warns of a link into missing storage:
  before: {c: {link: $FAR/no/c}}
  task: {path: ~/c, to: $FAR/no/c}
  warning: is that storage mounted?
makes no folder for the destination:
  before: {c/f: x}
  task: {path: ~/c, to: $FAR/no/c}
  error: the folder $FAR/no does not exist
merges identical copies:
  before: {c/f: x, $FAR/c/f: x}
  task: {path: ~/c, to: $FAR/c}
  after: {c/: null, c: {link: $FAR/c}}
  result: {kept: null}
undo gives a merged copy its own modes back:
  before: {c/f: {text: x, mode: "600", group: team}, c/: {mode: "700"}, $FAR/c/f: x}
  task: {path: ~/c, to: $FAR/c}
  after: {c/: null, c: {link: $FAR/c}}
merges folders that have no name in common:
  before: {c/mine/f: x, c/ro/g: y, c/ro/: {mode: "555"}, $FAR/c/theirs: z}
  task: {path: ~/c, to: $FAR/c}
  remains: &added {$FAR/c/mine/f: x, $FAR/c/ro/g: y, $FAR/c/ro/: {mode: "555"}}
  after: {c/: null, c: {link: $FAR/c}, <<: *added}
  result: {kept: null}
merges folders that agree on the names that both hold:
  before: {c/both: x, c/mine: y, $SHARED/c/both: x, $SHARED/c/theirs: z}
  task: {path: ~/c, to: $SHARED/c}
  remains: {$SHARED/c/mine: y}
  after: {c/: null, c: {link: $SHARED/c}, $SHARED/c/mine: y}
doesn't merge a private folder into an open one:
  before: {c/mine: x, c/: {mode: "700"}, $FAR/c/theirs: z}
  task: {path: ~/c, to: $FAR/c}
  error: differ, first at
an empty local folder gives way:
  before: {c/: {mode: "700"}, $FAR/c/f: x}
  task: {path: ~/c, to: $FAR/c}
  after: {c/: null, c: {link: $FAR/c}}
an empty shared folder gives way:
  before: {c/f: x, $FAR/c/: {}}
  task: {path: ~/c, to: $FAR/c}
  after: {c/: null, c: {link: $FAR/c}, $FAR/c/f: x}
  remains: {$FAR/c/f: x}
an empty shared folder stays if the move can't be made:
  before: {c/p: {fifo: true}, $FAR/c/: {}}
  task: {path: ~/c, to: $FAR/c}
  error: socket, pipe or device
fails on a conflict:
  before: {c/f: x, $FAR/c/f: y}
  task: {path: ~/c, to: $FAR/c}
  error: differ, first at $HOME/c/f
keep_shared sets the local copy aside:
  before: {c/f: mine, $FAR/c/f: ours}
  task: {path: ~/c, to: $FAR/c, on_conflict: keep_shared}
  after: {c/: null, c: {link: $FAR/c}, $KEPT/f: mine}
  warning: the local copy is kept as
keep_shared on one filesystem:
  before: {c: mine, $SHARED/c/f: ours}
  task: {path: ~/c, to: $SHARED/c, on_conflict: keep_shared}
  after: {c: {link: $SHARED/c}, $KEPT: mine}
  warning: the local copy is kept as
keep_local sets the shared copy aside:
  before: {c/f: mine, $FAR/c/f: ours}
  task: {path: ~/c, to: $FAR/c, on_conflict: keep_local}
  after: {c/: null, c: {link: $FAR/c}, $FAR/c/f: mine, $KEPT/f: ours}
  warning: the shared copy is kept as
keep_local on one filesystem:
  before: {c: mine, $SHARED/c: ours}
  task: {path: ~/c, to: $SHARED/c, on_conflict: keep_local}
  after: {c: {link: $SHARED/c}, $SHARED/c: mine, $KEPT: ours}
  warning: the shared copy is kept as
keep_local leaves the shared copy if the move can't be made:
  before: {c/p: {fifo: true}, $FAR/c/f: ours}
  task: {path: ~/c, to: $FAR/c, on_conflict: keep_local}
  error: socket, pipe or device
leaves a tree with a file that it can't read:
  before: {c/f: {text: x, mode: "200"}}
  task: {path: ~/c, to: $FAR/c}
  error: can't be read
leaves a tree that it could not remove:
  before: {c/theirs/f: x, c/theirs/: {owner: other}}
  task: {path: ~/c, to: $FAR/c}
  error: read-only for this account
fails on a link to somewhere else:
  before: {own/f: x, c: {link: own}}
  task: {path: ~/c, to: $FAR/c}
  error: is a link to $HOME/own
keep_local keeps a link to somewhere else:
  before: {own/f: x, c: {link: own}, $FAR/c/f: y}
  task: {path: ~/c, to: $FAR/c, on_conflict: keep_local}
  warning: stays a link
keep_shared repoints a link to somewhere else:
  before: {own/f: x, c: {link: own}, $FAR/c/f: y}
  task: {path: ~/c, to: $FAR/c, on_conflict: keep_shared}
  after: {c: {link: $FAR/c}}
  result: {kept: $HOME/own}
  warning: left as it is
refuses a destination within the source:
  before: {c/f: x}
  task: {path: ~/c, to: ~/c/in}
  error: one lies within the other
refuses a destination that links back:
  before: {c/f: x, $FAR/c: {link: $HOME/c}}
  task: {path: ~/c, to: $FAR/c, on_conflict: keep_shared}
  error: one lies within the other
refuses a destination that is reached through the source:
  before: {c/out: {link: $FAR}}
  task: {path: ~/c, to: ~/c/out/c}
  error: one lies within the other
refuses the home:
  task: {path: "~", to: $FAR/home}
  error: is or holds the home
won't move through a teammate's link:
  before: {c/f: x, $SHARED/t/: {mode: "775"}, $SHARED/t/c: {link: $FAR/theirs, owner: other}}
  task: {path: ~/c, to: $SHARED/t/c}
  error: won't write through
finishes a move that was killed before the link:
  before: {.c.provision-old/f: x, $FAR/c/f: x}
  task: {path: ~/c, to: $FAR/c}
  after: {.c.provision-old/: null, c: {link: $FAR/c}}
  remains: {.c.provision-old/: null, c/f: x}
finishes a move that was killed while retiring the source:
  before: {.c.provision-spent/f: x, c: {link: $FAR/c}, $FAR/c/f: newer}
  task: {path: ~/c, to: $FAR/c}
  after: &finished {.c.provision-spent/: null}
  remains: *finished
throws away a copy that was killed halfway:
  before: {c/f: x, $FAR/.c.provision-copy/half: ""}
  task: {path: ~/c, to: $FAR/c}
  after: {c/: null, c: {link: $FAR/c}, $FAR/.c.provision-copy/: null, $FAR/c/f: x}
  remains: {$FAR/.c.provision-copy/: null, $FAR/c/f: x}
