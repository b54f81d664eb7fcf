creates the file:
  task: {path: ~/d/f, section: s, option: o, value: v}
  after: {d/f: "\n[s]\no = v\n"}
  result: {msg: section and option added, path: $HOME/d/f, state: file}
needs the file without create:
  task: {path: ~/f, section: s, option: o, value: v, create: false}
  error: does not exist
adds an option before the comments that end its section:
  before: {f: "[s]\na = 1\n\n# about t\n[t]\no = 2\n"}
  task: {path: ~/f, section: s, option: o, value: 3}
  after: {f: "[s]\na = 1\no = 3\n\n# about t\n[t]\no = 2\n"}
  result: {msg: option added}
changes an option, and not one with a longer name:
  before: {f: "[s]\noo = 1\no=2\n"}
  task: {path: ~/f, section: s, option: o, value: é}
  after: {f: "[s]\noo = 1\no = é\n"}
  result: {msg: option changed}
takes over a commented line:
  before: {f: "[s]\n#o = 1\nz = 1\n"}
  task: {path: ~/f, section: s, option: o, value: 2}
  after: {f: "[s]\no = 2\nz = 1\n"}
leaves a commented line:
  before: {f: "[s]\n;o = 1\nz = 1\n"}
  task: {path: ~/f, section: s, option: o, value: 2, modify_inactive_option: false, no_extra_spaces: true}
  after: {f: "[s]\n;o = 1\nz = 1\no=2\n"}
ignores spaces:
  before: {f: "[s]\no=1\n"}
  task: {path: ~/f, section: s, option: o, value: 1, ignore_spaces: true}
  result: {msg: OK}
sets an option outside any section:
  before: {f: "a = 1\n[s]\no = 1\n"}
  task: {path: ~/f, option: o, value: 2}
  after: {f: "a = 1\no = 2\n[s]\no = 1\n"}
sets several values:
  before: {f: "[s]\no = a\no = b\no = c\n"}
  task: {path: ~/f, section: s, option: o, values: [c, d]}
  after: {f: "[s]\no = d\no = c\n"}
adds a value to the others:
  before: {f: "[s]\no = a\n"}
  task: {path: ~/f, section: s, option: o, value: b, exclusive: false}
  after: {f: "[s]\no = a\no = b\n"}
sets an option without a value:
  before: {f: "[s]\no = 1\n"}
  task: {path: ~/f, section: s, option: o, allow_no_value: true}
  after: {f: "[s]\no\n"}
sets an empty value:
  before: {f: "[s]\n"}
  task: {path: ~/f, section: s, option: o, value: ""}
  after: {f: "[s]\no = \n"}
needs a value:
  task: {path: ~/f, section: s, option: o}
  error: must be defined if state=present
picks a section by its values:
  before: {f: "[p]\nk = 1\n[p]\nk = 2\n"}
  task: {path: ~/f, section: p, section_has_values: [{option: k, value: 2}], option: o, value: v}
  after: {f: "[p]\nk = 1\n[p]\nk = 2\no = v\n"}
adds a section with the values that it must have:
  before: {f: "[p]\nk = 1\n"}
  task: {path: ~/f, section: p, section_has_values: [{option: k, value: 2}], option: o, value: v}
  after: {f: "[p]\nk = 1\n[p]\nk = 2\no = v\n"}
removes an option, and not its comment:
  before: {f: "[s]\n#o = 0\no = 1\no = 2\n"}
  task: {path: ~/f, section: s, option: o, state: absent}
  after: {f: "[s]\n#o = 0\n"}
removes one value:
  before: {f: "[s]\no = 1\no = 2\n"}
  task: {path: ~/f, section: s, option: o, value: 1, state: absent, exclusive: false}
  after: {f: "[s]\no = 2\n"}
removes a section:
  before: {f: "[s]\no = 1\n\n[t]\no = 2\n"}
  task: {path: ~/f, section: s, state: absent}
  after: {f: "[t]\no = 2\n"}
  result: {msg: section removed}
makes no file to remove from:
  task: {path: ~/d/f, section: s, state: absent}
follows CRLF, a byte order mark and a link:
  before: {real: "\uFEFF[s]\r\na = 1", f: {link: real}}
  task: {path: ~/f, section: s, option: o, value: 2}
  after: {real: "\uFEFF[s]\r\na = 1\r\no = 2\r\n"}
