# tests/playbooks/test_offboarding.py has the cases with real clones.
finds nothing where there is no clone:
  before: {code/notes/f: x}
  task: {path: ~/code}
  result: {clones: []}
says that a folder is missing:
  task: {path: ["~", $FAR/none]}
  warning: to look for clones in
reads a shared clone:
  setup: umask 002; git init -qb main c; echo 1 > c/f; git -C c add f; git -C c commit -qm one; echo 2 > c/f
  task: {path: ~/c}
  result: {clones: [{path: $HOME/c, commits: 1, branches: [main], stashes: 0, edited: 1}]}
