# HTTP is in tests/agent/tools/test_get_url.py.
fetches a file:
  before: {src: "a\n"}
  task: {url: "file:src", dest: f, mode: "0600"}
  after: {f: {text: "a\n", mode: "600"}}
  result: {msg: OK (2 bytes), checksum_src: 3f786850e387550fdab836ed7e6dc881de23001b, checksum_dest: null, size: 2}
names it in a folder:
  before: {é: "a\n", d/: {}}
  task: {url: "file:%C3%A9", dest: d}
  after: {d/é: "a\n"}
  result: {dest: d/é}
leaves a file that exists, but for its mode:
  before: {f: old}
  task: {url: "file:missing", dest: f, mode: "0640"}
  after: {f: {text: old, mode: "640"}}
  result: {msg: file already exists}
force replaces it, with a backup:
  before: {src: "a\n", f: old}
  task: {url: "file:src", dest: f, force: true, backup: true}
  after: {f: "a\n", $BACKUP: old}
a checksum that differs fetches it again:
  before: {src: "a\n", f: old}
  task: {url: "file:src", dest: f, checksum: "sha1:3F786850E387550FDAB836ED7E6DC881DE23001B"}
  after: {f: "a\n"}
needs the list of checksums:
  before: {src: "a\n"}
  task: {url: "file:src", dest: f, checksum: "md5:file:///nonexistent/sums"}
  error: "can't download file:///nonexistent/sums"
a wrong download leaves the old file:
  before: {src: "b\n", f: old}
  task: {url: "file:src", dest: f, checksum: "sha1:3f786850e387550fdab836ed7e6dc881de23001b"}
  error: did not match 3f786850e387550fdab836ed7e6dc881de23001b
needs the folder:
  before: {src: "a\n"}
  task: {url: "file:src", dest: d/f}
  error: the folder $HOME/d does not exist
refuses a digest of the wrong length:
  task: {url: "file:src", dest: f, checksum: "sha256:abcd"}
  error: a sha256 digest has 64 hexadecimal digits
