appends a line:
  before: {f: "a\n"}
  task: {path: ~/f, line: b}
  after: {f: "a\nb\n"}
  result: {msg: line added, backup: ""}
finds the line anywhere:
  before: {f: "b\na\n"}
  task: {path: ~/f, line: b, insertafter: a}
  result: {msg: ""}
replaces the last match:
  before: {f: "x=1\nx=2\ny\n"}
  task: {path: ~/f, regexp: ^x=, line: x=3}
  after: {f: "x=1\nx=3\ny\n"}
  result: {msg: line replaced}
replaces the first match:
  before: {f: "x=1\nx=2\n"}
  task: {path: ~/f, regexp: ^x=, line: x=3, firstmatch: true}
  after: {f: "x=3\nx=2\n"}
settles when the regexp misses its own line:
  before: {f: "a\n"}
  task: {path: ~/f, regexp: ^#x, line: x}
  after: {f: "a\nx\n"}
settles when that regexp matches twice:
  before: {f: "#x\n#x\n"}
  task: {path: ~/f, regexp: ^#x, line: x}
  after: {f: "#x\nx\n"}
searches for plain text:
  before: {f: "a.*b\naxb\n"}
  task: {path: ~/f, search_string: ".*", line: new}
  after: {f: "new\naxb\n"}
inserts after the last match:
  before: {f: "a\na\nz\n"}
  task: {path: ~/f, line: n, insertafter: ^a}
  after: {f: "a\na\nn\nz\n"}
inserts before the first match:
  before: {f: "z\na\na\n"}
  task: {path: ~/f, line: n, insertbefore: ^a, firstmatch: true}
  after: {f: "z\nn\na\na\n"}
inserts at the start:
  before: {f: "a\n"}
  task: {path: ~/f, line: n, insertbefore: BOF}
  after: {f: "n\na\n"}
appends if the anchor is missing:
  before: {f: "a\n"}
  task: {path: ~/f, line: n, insertbefore: ^z}
  after: {f: "a\nn\n"}
fills in backrefs:
  before: {f: "size=10\n"}
  task: {path: ~/f, regexp: '^size=(?P<n>\d+)$', line: 'size=\g<n>G', backrefs: true}
  after: {f: "size=10G\n"}
backrefs add nothing:
  before: {f: "a\n"}
  task: {path: ~/f, regexp: ^(z), line: '\1', backrefs: true}
names a bad backref:
  before: {f: "a\n"}
  task: {path: ~/f, regexp: ^a, line: '\2', backrefs: true}
  error: invalid group reference
takes backslashes as text:
  before: {f: "PS1=\n"}
  task: {path: ~/f, regexp: ^PS1, line: 'PS1="\u\1"'}
  after: {f: "PS1=\"\\u\\1\"\n"}
settles on several lines:
  before: {f: "x=1\n"}
  task: {path: ~/f, regexp: ^x=, line: "x=2\ny=3\n"}
  after: {f: "x=2\ny=3\n"}
ends a last line before appending:
  before: {f: a}
  task: {path: ~/f, line: b}
  after: {f: "a\nb\n"}
leaves a missing final newline alone:
  before: {f: "x=1\nlast"}
  task: {path: ~/f, regexp: ^x=, line: x=2}
  after: {f: "x=2\nlast"}
finds a last line that has no newline:
  before: {f: a}
  task: {path: ~/f, line: a}
follows CRLF:
  before: {f: "x=1\r\nb\r\n"}
  task: {path: ~/f, regexp: ^x=1$, line: x=2}
  after: {f: "x=2\r\nb\r\n"}
keeps Latin-1 bytes, a lone CR and mixed ends:
  before: {f: {latin1: "café\r\na\rb\nc\n"}}
  task: {path: ~/f, line: n}
  after: {f: {latin1: "café\r\na\rb\nc\nn\n"}}
keeps a byte order mark first:
  before: {f: "\uFEFFa\n"}
  task: {path: ~/f, line: é, insertbefore: ^a}
  after: {f: "\uFEFFé\na\n"}
edits through a link:
  before: {$FAR/rc: "a\n", rc: {link: $FAR/rc}}
  task: {path: ~/rc, line: b}
  after: {$FAR/rc: "a\nb\n"}
won't edit through a teammate's link:
  before: {secret: mine, t/: {mode: "775"}, t/f: {link: ../secret, owner: other}}
  task: {path: ~/t/f, line: b}
  error: won't write through
creates the file and its folders:
  task: {path: ~/d/f, line: a, create: true, mode: "600"}
  after: {d/f: {text: "a\n", mode: "600"}}
  result: {msg: "line added and ownership, perms or SE linux context changed"}
needs the file:
  task: {path: ~/f, line: a}
  error: Destination $HOME/f does not exist !
  result: {rc: 257}
refuses a folder:
  before: {d/: {}}
  task: {path: ~/d, line: a}
  error: is a directory
leaves a backup:
  before: {f: "a\n"}
  task: {path: ~/f, line: b, backup: true}
  after: {f: "a\nb\n", $BACKUP: "a\n"}
removes every match:
  before: {f: "x=1\ny\nx=2"}
  task: {path: ~/f, regexp: ^x, state: absent}
  after: {f: "y\n"}
  result: {found: 2, msg: 2 line(s) removed}
removes only the exact line:
  before: {f: "a\r\nab\r\n"}
  task: {path: ~/f, line: a, state: absent}
  after: {f: "ab\r\n"}
removes nothing from a missing file:
  task: {path: ~/f, line: a, state: absent, create: true}
  result: {msg: file not present}
refuses a broken regexp:
  task: {path: ~/f, regexp: "(", line: a}
  error: is not a regular expression
needs a line:
  task: {path: ~/f, regexp: a}
  error: line is required with state=present

refuses a line that the file's encoding lacks:
  before: {f: "a\n"}
  task: {path: ~/f, line: "\u20ac", encoding: latin-1}
  error: is `encoding` right?
