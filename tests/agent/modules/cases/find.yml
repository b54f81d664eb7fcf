lists by name, depth and kind:
  before: {d/a.log: x, d/.b.log: x, d/c.txt: x, d/e/f.log: x, d/e/g/h.log: x, d/l.log: {link: a.log}}
  task: {paths: ~/d, patterns: "*.log", recurse: true, depth: 2}
  result: {matched: 2, msg: All paths examined}
follows links, but not in a circle:
  before: {d/a: x, d/up: {link: .}, d/out: {link: $SHARED}, $SHARED/b: x}
  task: {paths: ~/d, recurse: true, follow: true}
  result: {matched: 2}
reads any bytes and line ends:
  before: {d/a: {latin1: "é\r\nend\r\n"}, d/b: "the end\n", d/p: {fifo: true}}
  task: {paths: ~/d, contains: end$}
  result: {matched: 1}
matches any script:
  before: {d/a: "café\n", d/b: "cafe\n"}
  task: {paths: ~/d, contains: café}
  result: {matched: 1}
goes on past a closed folder, and says so:
  before: {d/a/: {mode: "000"}, d/b/f: x}
  task: {paths: ~/d, recurse: true}
  result: {matched: 1, msg: "Not all paths examined, check warnings for details"}
  warning: Permission denied
refuses an unknown unit:
  task: {paths: ~/, age: 2y}
  error: expected a whole number and optionally one of s m h d w
refuses a broken pattern:
  task: {paths: ~/, patterns: "*.log", use_regex: true}
  error: is not a regular expression
