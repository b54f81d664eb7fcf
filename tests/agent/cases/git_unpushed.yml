# tests/playbooks/test_offboarding.py has the cases with real clones.
finds nothing where there is no clone:
  before: {code/notes/f: x}
  task: {path: ~/code}
  result: {clones: []}
says that a folder is missing:
  task: {path: ["~", $FAR/none]}
  warning: to look for clones in
