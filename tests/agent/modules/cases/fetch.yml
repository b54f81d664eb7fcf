# The controller's files are outside these trees; the scenarios look at them.
changes nothing on the target:
  before: {d/f: hi}
  task: {src: ~/d/f, dest: got}
  result: {changed: true, checksum: c22b5f9178342609428d6f51b2c5af4c0bde6a42, md5sum: 49f68a5c8493ec2c0bf489821c21fc3b}
names a file that it can't read:
  before: {f: {text: x, mode: "000"}}
  task: {src: ~/f, dest: got}
  error: "not readable: $HOME/f"
may excuse a missing file:
  task: {src: ~/f, dest: got, fail_on_missing: false}
  result: {file: $HOME/f}
