appends a block:
  before: {f: a}
  task: {path: ~/f, block: "x\ny\n"}
  after: {f: "a\n# BEGIN ANSIBLE MANAGED BLOCK\nx\ny\n# END ANSIBLE MANAGED BLOCK\n"}
  result: {msg: Block inserted}
updates a block where it stands:
  before: {f: "a\n# BEGIN\nold\n# END\nz"}
  task: {path: ~/f, block: new, marker: "# {mark}", insertbefore: BOF}
  after: {f: "a\n# BEGIN\nnew\n# END\nz"}
creates the file:
  task: {path: ~/d/f, block: x, marker: "<{mark}>", marker_begin: a, marker_end: /a, create: true}
  after: {d/f: "<a>\nx\n</a>\n"}
  result: {msg: File created}
needs the file:
  task: {path: ~/f, block: x}
  error: Path $HOME/f does not exist !
inserts after the last match:
  before: {f: "a\na\nz\n"}
  task: {path: ~/f, block: x, marker: "# {mark}", insertafter: ^a}
  after: {f: "a\na\n# BEGIN\nx\n# END\nz\n"}
inserts at the start:
  before: {f: "a\n"}
  task: {path: ~/f, block: x, marker: "# {mark}", insertbefore: BOF}
  after: {f: "# BEGIN\nx\n# END\na\n"}
inserts after a match over several lines:
  before: {f: "a\nb\na\nc\n"}
  task: {path: ~/f, block: x, marker: "# {mark}", insertafter: '(?m)^a\nb'}
  after: {f: "a\nb\n# BEGIN\nx\n# END\na\nc\n"}
keeps blank lines around it:
  before: {f: "a\nz\n"}
  task: {path: ~/f, block: x, marker: "# {mark}", insertbefore: ^z, prepend_newline: true, append_newline: true}
  after: {f: "a\n\n# BEGIN\nx\n# END\n\nz\n"}
follows CRLF and keeps Latin-1:
  before: {f: {latin1: "é\r\n# BEGIN\r\nold\r\n# END\r\n"}}
  task: {path: ~/f, block: "x\ny", marker: "# {mark}"}
  after: {f: {latin1: "é\r\n# BEGIN\r\nx\r\ny\r\n# END\r\n"}}
finds an end marker that has no newline:
  before: {f: "# BEGIN\nx\n# END"}
  task: {path: ~/f, block: x, marker: "# {mark}"}
removes the block, and no other:
  before: {f: "# BEGIN a\n1\n# END a\n# BEGIN b\n2\n# END b\n"}
  task: {path: ~/f, marker: "# {mark} a", state: absent}
  after: {f: "# BEGIN b\n2\n# END b\n"}
  result: {msg: Block removed}
an empty block removes every copy:
  before: {f: "# BEGIN\n1\n# END\nmine\n# BEGIN\n1\n# END\n"}
  task: {path: ~/f, marker: "# {mark}"}
  after: {f: "mine\n"}
refuses a block without its end:
  before: {f: "a\n# BEGIN\nx\nmine\n"}
  task: {path: ~/f, block: x, marker: "# {mark}"}
  error: "$HOME/f:2: '# BEGIN' has no '# END' after it"
refuses a block without its start:
  before: {f: "# BEGIN\nx\n# END\nmine\n# END\n"}
  task: {path: ~/f, state: absent, marker: "# {mark}"}
  error: "$HOME/f:5: '# END' has no '# BEGIN' before it"
refuses a marker without its mark:
  task: {path: ~/f, block: x, marker: "# team"}
  error: needs {mark}
refuses a block that holds its marker:
  task: {path: ~/f, block: "# END", marker: "# {mark}"}
  error: its own marker
