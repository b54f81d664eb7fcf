# tests/building/test_pip_and_venv.py runs the real pip.
passes its arguments on:
  before: &pip
    pip: {text: "#!/bin/sh\n[ -e said ] || echo Successfully installed; echo \"$@\" > said\n", mode: "755"}
  task: {name: "a[x,y]>=1,<2, b", executable: ~/pip, extra_args: --pre, umask: "0077"}
  command: true
  repeats: true
  after: {said: {text: "install --pre a[x,y]>=1,<2 b\n", mode: "600"}}
  result: {name: ["a[x,y]>=1,<2", b], state: present}
an empty list is nothing to do:
  task: {name: []}
  warning: No valid name
has nothing to remove from a venv that isn't there:
  task: {name: a, virtualenv: ~/v, state: absent}
names a missing pip:
  task: {name: a, executable: pip9}
  error: pip9 is not on PATH
a version needs one name:
  task: {name: [a, b], version: "1"}
  error: this needs one name
