finds nothing:
  task: {path: ~/no/f}
  result: {stat: {exists: false, isdir: null}}
describes a file:
  before: {f: {text: hi, mode: "4750", mtime: 1000}}
  task: {path: ~/f}
  result:
    stat:
      exists: true
      path: $HOME/f
      isreg: true
      isdir: false
      mode: "4750"
      isuid: true
      isgid: false
      xgrp: true
      wgrp: false
      roth: false
      size: 2
      nlink: 1
      mtime: 1000
      executable: true
      checksum: c22b5f9178342609428d6f51b2c5af4c0bde6a42
takes another algorithm:
  before: {f: hi}
  task: {path: ~/f, checksum_algorithm: md5, get_mime: false}
  result: {stat: {checksum: 49f68a5c8493ec2c0bf489821c21fc3b, mimetype: null}}
describes a link:
  before: {d/: {}, l: {link: d}}
  task: {path: ~/l}
  result: {stat: {islnk: true, isdir: false, lnk_target: d, lnk_source: $HOME/d, mimetype: inode/symlink}}
follows a link:
  before: {d/: {}, l: {link: d}}
  task: {path: ~/l, follow: true}
  result: {stat: {islnk: false, isdir: true, checksum: null}}
a dangling link leads to nothing:
  before: {l: {link: gone}}
  task: {path: ~/l, follow: true}
  result: {stat: {exists: false}}
describes a link that leads in a circle:
  before: {l: {link: l}}
  task: {path: ~/l}
  result: {stat: {islnk: true, readable: false}}
never opens a pipe:
  before: {p: {fifo: true}}
  task: {path: ~/p}
  result: {stat: {isfifo: true, checksum: null, mimetype: inode/fifo}}
gives no checksum of what it can't read:
  before: {f: {text: x, mode: "200"}}
  task: {path: ~/f}
  result: {stat: {readable: false, writeable: true, checksum: null}}
fails behind a closed folder:
  before: {d/f: x, d/: {mode: "600"}}
  task: {path: ~/d/f}
  error: Permission denied

gives md5 as older Ansible did:
  before: {f: ""}
  task: {path: ~/f, get_md5: true}
  result: {stat: {md5: d41d8cd98f00b204e9800998ecf8427e}}
