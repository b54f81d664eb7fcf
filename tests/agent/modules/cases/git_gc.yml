# git knows the empty tree without storing it, so these clones can be written as text.
packs loose refs:
  before:
    src/c/.git/HEAD: &head "ref: refs/heads/main\n"
    src/c/.git/objects/: {}
    src/c/.git/refs/tags/a: &tree "4b825dc642cb6eb9a060e54bf8d69288fbee4904\n"
    src/c/.git/refs/tags/b: *tree
  task: {path: ~/src}
  command: true
  preview: {changed: true, collected: [$HOME/src/c], inodes_after: null}
  after:
    src/c/.git/refs/tags/: {}
    src/c/.git/refs/tags/a: null
    src/c/.git/refs/tags/b: null
    src/c/.git/packed-refs: "# pack-refs with: peeled fully-peeled sorted \n\
      4b825dc642cb6eb9a060e54bf8d69288fbee4904 refs/tags/a\n4b825dc642cb6eb9a060e54bf8d69288fbee4904 refs/tags/b\n"
  result: {collected: [$HOME/src/c], inodes_before: 6, inodes_after: 5}
leaves a clone with nothing to gain:
  before: {c/.git/HEAD: *head, c/.git/objects/: {}, c/.git/refs/: {}}
  task: {path: ~/c}
  result: {clones: 1, collected: [], skipped: []}
looks no deeper than told:
  before: {src/a/c/.git/HEAD: *head, src/a/c/.git/objects/: {}, src/a/c/.git/refs/: {}}
  task: {path: ~/src, depth: 1}
  result: {clones: 0}
refuses a missing folder:
  task: {path: ~/none}
  error: does not exist
prunes a shared clone:
  setup: umask 002; git init -qb main --template= c; echo 1 > c/f; git -C c add f; git -C c commit -qm one
  task: {path: ~/c, prune: true}
  command: true
  writes: [c]
