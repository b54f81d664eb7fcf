replaces on each line:
  before: {f: "a=1\nb=2\na=3"}
  task: {path: ~/f, regexp: '^a=(\d)$', replace: 'é=\1'}
  after: {f: "é=1\nb=2\né=3"}
  result: {msg: 2 replacements made}
keeps bytes that it can't read:
  before: {f: {latin1: "café\r\nold\r\n"}}
  task: {path: ~/f, regexp: old, replace: new}
  after: {f: {latin1: "café\r\nnew\r\n"}}
stays between after and before, through a link:
  before: {$SHARED/f: "x [ x ] x ]", f: {link: $SHARED/f}}
  task: {path: ~/f, regexp: x, after: '\[', before: '\]'}
  after: {$SHARED/f: "x [  ] x ]"}
names what the encoding can't hold:
  before: {f: x}
  task: {path: ~/f, regexp: x, replace: ✓, encoding: latin-1}
  error: is `encoding` right?
needs the file:
  task: {path: ~/f, regexp: x}
  error: does not exist
