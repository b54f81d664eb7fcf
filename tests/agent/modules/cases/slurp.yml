reads any bytes:
  before: {f: {latin1: "é"}}
  task: {src: ~/f}
  result: {content: 6Q==, encoding: base64, source: $HOME/f}
never opens a pipe:
  before: {p: {fifo: true}}
  task: {src: ~/p}
  error: is not a regular file
names a missing file:
  task: {src: ~/f}
  error: "File not found: $HOME/f"
