# tests/agent/tools/test_git*.py look into the clones.
clones:
  setup: git init -qb main r; echo 1 > r/f; git -C r add f; git -C r commit -qm one
  task: {repo: ~/r, dest: $SHARED/c}
  command: true
  writes: [$SHARED/c]
updates a shared clone, and archives it:
  setup: |
    git init -qb main r; echo 1 > r/f; git -C r add f; git -C r commit -qm one
    umask 002; git clone -q --template= r $SHARED/c; echo 2 > r/f; git -C r commit -qam two
  task: {repo: ~/r, dest: $SHARED/c, archive: ~/c.tar}
  command: true
  writes: [$SHARED/c, c.tar]
asks a remote over ssh:
  before: {bin/git: {text: "#!/bin/sh\nPATH=$HOME/bin exec /usr/bin/git \"$@\"\n", mode: "755"}}
  task: {repo: "host.invalid:r", clone: false, executable: ~/bin/git}
  error: cannot run ssh
keeps a folder that holds something else:
  before: {r/: {}, c/thesis.tex: x}
  task: {repo: ~/r, dest: ~/c}
  error: exists and is not a git clone
names a missing repository:
  task: {repo: ~/r, dest: ~/c}
  error: there is no repository $HOME/r
names a missing git:
  task: {repo: ~/r, dest: ~/c, executable: git9}
  error: git9 is not on PATH
a version can't be an option:
  task: {repo: ~/r, dest: ~/c, version: --upload-pack=x}
  error: can't be empty or start with '-'
a commit needs no look-up:
  task: {repo: "https://example.invalid/r.git", clone: false, version: 3f786850e387550fdab836ed7e6dc881de23001b}
  result: {before: null, after: 3f786850e387550fdab836ed7e6dc881de23001b}
