# tests/agent/tools/test_pip_and_venv.py makes real ones.
leaves a venv as it is:
  before: &venv
    v/pyvenv.cfg: "home = /usr/bin\ninclude-system-site-packages = false\n"
    v/bin/python: {link: /bin/sh}
    v/lib/python3.11/site-packages/: {}
  task: {path: ~/v}
  result: {path: $HOME/v, python: $HOME/v/bin/python, base_paths: []}
lets it see its Python's packages:
  before: *venv
  task: {path: ~/v, system_site_packages: true}
  after: {v/pyvenv.cfg: "home = /usr/bin\ninclude-system-site-packages = true\n"}
an empty list takes the base away:
  before:
    <<: *venv
    v/lib/python3.11/site-packages/zz-provision-base.pth: x
  task: {path: ~/v, base_paths: []}
  after: {v/lib/python3.11/site-packages/zz-provision-base.pth: null}
a failure leaves nothing:
  before: {python: {text: "#!/bin/sh\nmkdir -p $3/bin; echo ensurepip is not available; exit 1\n", mode: "755"}}
  task: {path: ~/v, python: ~/python}
  command: true
  repeats: true
  error: ensurepip is not available
  result: {changed: true}
names a Python that is gone:
  before: {v/pyvenv.cfg: "", v/bin/python: {link: /gone/python}, v/lib/python3.11/site-packages/: {}}
  task: {path: ~/v}
  error: is a link to /gone/python, which does not exist
keeps a folder that holds something else:
  before: {v/thesis.tex: x}
  task: {path: ~/v}
  error: exists and is not a venv
