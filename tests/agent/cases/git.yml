# A clone is no tree to spell out, so tests/building/test_git.py holds real ones to the laws.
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
