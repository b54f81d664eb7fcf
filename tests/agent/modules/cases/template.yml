renders with variables:
  vars: {name: wörld}
  task: {src: hello.j2, dest: ~/f, mode: "750"}
  after: {f: {text: "Hello wörld\n", mode: "750"}}
  result: {dest: $HOME/f, size: 13}
trims blocks by default:
  vars: {name: x}
  task: {src: loop.j2, dest: ~/f}
  after: {f: "Hello x\n  1\n    2\n  \n"}
strips the indent of blocks:
  vars: {name: x}
  task: {src: loop.j2, dest: ~/f, lstrip_blocks: true}
  after: {f: "Hello x\n1\n2\n"}
writes other line ends and encodings:
  vars: {name: é}
  task: {src: hello.j2, dest: ~/f, newline_sequence: '\r\n', output_encoding: latin-1}
  after: {f: {latin1: "Hello é\r\n"}}
refuses text that the encoding lacks:
  vars: {name: é}
  task: {src: hello.j2, dest: ~/f, output_encoding: ascii}
  error: output_encoding
takes other delimiters:
  vars: {name: x}
  task: {src: brackets.j2, dest: ~/f, variable_start_string: "[[", variable_end_string: "]]"}
  after: {f: "x {{ kept }}\n"}
goes into a folder under its own name:
  before: {d/: {}}
  vars: {name: x}
  task: {src: hello.j2, dest: ~/d}
  after: {d/hello.j2: "Hello x\n"}
writes through a link:
  before: {real: old, f: {link: real}}
  vars: {name: x}
  task: {src: hello.j2, dest: ~/f}
  after: {real: "Hello x\n"}
