# tests/agent/tools/test_pip_and_venv.py runs the real pip.
passes its arguments on:
  before: &pip
    pip: {text: "#!/bin/sh\n[ -e said ] || echo Successfully installed; echo \"$@\" > said\n", mode: "755"}
  task: {name: "a[x,y]>=1,<2, b", executable: ~/pip, extra_args: --pre, umask: "0077"}
  command: true
  repeats: true
  after: {said: {text: "install --pre a[x,y]>=1,<2 b\n", mode: "600"}}
  own: [said]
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
installs into a venv:
  before:
    $SHARED/v/bin/python:
      text: "#!/bin/sh\n[ $1 = -m ] && mkdir $SHARED/v/lib/python3.11/site-packages/a && echo Successfully installed; :\n"
      mode: "755"
    $SHARED/v/lib/python3.11/site-packages/: {}
  task: {name: a, virtualenv: $SHARED/v}
  command: true
  after: {$SHARED/v/lib/python3.11/site-packages/a/: {}}
  own: [$SHARED/v/lib/python3.11/site-packages/a]
  repeats: true
starts pip in a shared folder:
  before: {d/: {mode: "775"}, d/notes: x}
  setup: |
    python3 -m venv --without-pip v; cd v/lib/*/site-packages
    mkdir pip; echo 'raise SystemExit("No matching distribution")' > pip/__main__.py; chmod a-w pip
  task: {name: a, virtualenv: ~/v, chdir: ~/d, extra_args: --no-index}
  command: true
  repeats: true
  error: No matching distribution
