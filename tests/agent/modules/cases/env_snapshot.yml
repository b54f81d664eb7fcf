# The history lies in the state folder, outside the tree. tests/agent/envs looks into it.
keeps one snapshot of an env that doesn't change:
  before: {env/conda-meta/history: "", env/notes: x}
  task: {prefix: ~/env}
  result: {changed: true, good: null, check: null}
needs no working Python:
  before: {env/pyvenv.cfg: "version = 3.11.2\n", env/bin/python: {link: /nowhere/python3.11}, env/é: é}
  task: {prefix: ~/env, keep: 1}
  result: {changed: true}
names a missing env:
  task: {prefix: ~/env}
  error: there is no env at $HOME/env
skips an env that is yet to be built, if asked:
  task: {prefix: ~/env, must_exist: false}
  result: {skipped: true}
refuses a folder that is no env:
  before: {env/notes: x}
  task: {prefix: ~/env}
  error: is neither a conda env nor a venv
refuses to keep none:
  task: {prefix: ~/env, keep: 0}
  error: "keep: expected 1 or more"
keeps it in a shared store:
  before: {env/conda-meta/history: "", $SHARED/team/: {}}
  task: {prefix: ~/env, store: $SHARED/team/store}
  writes: [$SHARED/team/store]
  repeats: true  # each run takes the store's lock
reads the shared clone of an editable install:
  before:
    env/conda-meta/history: ""
    env/lib/python3.11/site-packages/a-1.dist-info/METADATA: "Name: a\nVersion: 1\n"
    env/lib/python3.11/site-packages/a-1.dist-info/direct_url.json: '{"url": "file://$HOME/c", "dir_info": {"editable": true}}'
  setup: umask 002; git init -qb main c; echo 1 > c/f; git -C c add f; git -C c commit -qm one; echo 2 > c/f
  task: {prefix: ~/env}
  result: {changed: true}
writes packages over nothing but a snapshot:
  before: {env/conda-meta/history: "", thesis.tex: x}
  task: {prefix: ~/env, with_packages: ~/thesis.tex}
  error: exists and is not a snapshot
writes no packages into the env:
  before: {env/conda-meta/history: ""}
  task: {prefix: ~/env, with_packages: ~/env/all.snapshot}
  error: is inside the env
