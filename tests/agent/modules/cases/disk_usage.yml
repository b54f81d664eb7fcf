counts a hard-linked file once, and follows no link:
  before: {t/a/f: x, t/b/g: {hard: t/a/f}, t/out: {link: $SHARED}, $SHARED/f: x}
  task: {path: ~/t, max_bytes: 1G, max_inodes: 1K}
  result: {path: $HOME/t, inodes: 5, unreadable: 0, more_folders: 0}
lists no folders at depth 0:
  before: {t/a/é: x}
  task: {path: ~/t, depth: 0}
  result: {inodes: 3, folders: []}
refuses a missing folder:
  task: {path: ~/none}
  error: does not exist
refuses a limit that is no size:
  task: {path: $SHARED, max_bytes: lots}
  error: expected a size such as 500G
