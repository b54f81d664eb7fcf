makes the global file:
  task: {name: user.name, value: 'É "x" #$(y)', scope: global}
  after: {.gitconfig: "[user]\n\tname = \"É \\\"x\\\" #$(y)\"\n"}
  result: {msg: setting changed}
keeps comments, and writes through a link:
  before: {$SHARED/rc: "# mine\n[a]\n\tb = 1\n\tb = 2\n\tc = 3\n", .gitconfig: {link: $SHARED/rc}}
  task: {name: a.b, value: --new, scope: global}
  after: {$SHARED/rc: "# mine\n[a]\n\tb = --new\n\tc = 3\n"}
uses the XDG file if it is the only one:
  before: {.config/git/config: ""}
  task: {name: a.b, value: "", scope: global}
  after: {.config/git/config: "[a]\n\tb = \n"}
adds beside other values:
  before: {f: "[a]\n\tb = 1\n"}
  task: {name: a.b, value: 2, add_mode: add, scope: file, file: ~/f}
  after: {f: "[a]\n\tb = 1\n\tb = 2\n"}
unsets in a clone:
  before: {r/.git/config: "[a]\n\tb = 1\n\tb = 2\n\tc = 3\n"}
  task: {name: a.b, state: absent, scope: local, repo: ~/r}
  after: {r/.git/config: "[a]\n\tc = 3\n"}
unsets nothing in a missing file:
  task: {name: a.b, state: absent, scope: global}
  result: {msg: no setting to unset}
names a folder that is no clone:
  before: {r/: {}}
  task: {name: a.b, value: x, scope: local, repo: ~/r}
  error: not a git repository
leaves a broken file alone:
  before: {f: "[a\n"}
  task: {name: a.b, value: x, scope: file, file: ~/f}
  error: bad config line 1
refuses a name without a section:
  task: {name: b, value: x, scope: global}
  error: does not contain a section
points to the global scope:
  task: {name: a.b, value: x}
  error: "add scope: global"
auto adds to a setting that has several values:
  before: {.gitconfig: "[safe]\n\tdirectory = /a\n"}
  task: {name: Safe.Directory, value: /b, add_mode: auto, scope: global}
  after: {.gitconfig: "[safe]\n\tdirectory = /a\n\tDirectory = /b\n"}
auto knows settings with a subsection:
  before: {.gitconfig: "[url \"git@h.example:\"]\n\tinsteadOf = a\n"}
  task: {name: "url.git@h.example:.insteadOf", value: b, add_mode: auto, scope: global}
  after: {.gitconfig: "[url \"git@h.example:\"]\n\tinsteadOf = a\n\tinsteadOf = b\n"}
auto adds what a list lacks:
  before: {.gitconfig: "[a]\n\tb = 2\n"}
  task: {name: a.b, value: [1, 2, 3, 1], add_mode: auto, scope: global}
  after: {.gitconfig: "[a]\n\tb = 2\n\tb = 1\n\tb = 3\n"}
auto adds again what an empty value takes away:
  before: {.gitconfig: "[credential]\n\thelper = cache\n"}
  task: {name: credential.helper, value: ["", cache], add_mode: auto, scope: global}
  after: {.gitconfig: "[credential]\n\thelper = cache\n\thelper = \n\thelper = cache\n"}
auto replaces a single value:
  before: {.gitconfig: "[user]\n\tname = old\n"}
  task: {name: user.name, value: new, add_mode: auto, scope: global}
  after: {.gitconfig: "[user]\n\tname = new\n"}
auto keeps the values of a list that it does not know:
  before: {.gitconfig: "[a]\n\tb = 1\n\tb = 2\n"}
  task: {name: a.b, value: 3, add_mode: auto, scope: global}
  after: {.gitconfig: "[a]\n\tb = 1\n\tb = 2\n\tb = 3\n"}
a list replaces all values:
  before: {.gitconfig: "[a]\n\tb = 1\n\tb = 2\n"}
  task: {name: a.b, value: [3, 1], scope: global}
  after: {.gitconfig: "[a]\n\tb = 3\n\tb = 1\n"}
