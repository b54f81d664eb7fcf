copies a folder with its links:
  task: {src: tree, dest: ~/d, rsync_opts: &plain ["--chmod=D755,F644"]}
  after: {d/tree/a: "a\n", d/tree/to-a: {link: a}, d/tree/sub/b: "b\n"}
  result:
    stdout_lines:
      - created directory $HOME/d
      - cd+++++++++ tree/
      - <f+++++++++ tree/a
      - cL+++++++++ tree/to-a -> a
      - cd+++++++++ tree/sub/
      - <f+++++++++ tree/sub/b
deletes what the source lacks, except what is excluded:
  before: {d/a: old, d/x/y: x, d/z/keep.log: x, d/z/go: x, d/sub/b: mine}
  task: {src: tree/, dest: ~/d, delete: true, rsync_opts: ["--chmod=D755,F644", "--exclude=*.log", --exclude /sub/]}
  after: {d/a: "a\n", d/to-a: {link: a}, d/x/: null, d/z/go: null}
replaces entries of another kind, and never writes through them:
  before: {d/a: {link: ../mine}, mine: x, d/sub: {link: ../other}, other/b: x, d/to-a/: {}}
  task: {src: tree/, dest: ~/d, rsync_opts: *plain}
  after: {d/to-a/: null, d/a: "a\n", d/sub: null, d/sub/b: "b\n", d/to-a: {link: a}}
updates only what exists:
  before: {d/a: old}
  task: {src: tree/, dest: ~/d, existing_only: true, perms: false}
  after: {d/a: "a\n"}
fills read-only folders:
  task: {src: tree/sub, dest: ~/, rsync_opts: ["--chmod=D555,F444"]}
  after: {sub/: {mode: "555"}, sub/b: {text: "b\n", mode: "444"}}
leaves the home's mode alone:
  task: {src: tree/sub/, dest: "~", rsync_opts: ["--chmod=D775,F644"]}
  after: {b: "b\n"}
copies one file to a new name:
  task: {src: one, dest: ~/f, rsync_opts: *plain}
  after: {f: "one\n"}
won't delete in the home:
  task: {src: tree/, dest: ~/, delete: true}
  error: refusing to delete in $HOME
won't replace a full folder by a file:
  before: {d/a/mine: x}
  task: {src: tree/, dest: ~/d, perms: false}
  error: is a folder with contents
names an option that it lacks:
  task: {src: tree, dest: ~/d, rsync_opts: [--remove-source-files]}
  error: "'--remove-source-files' is not supported"
refuses to pull:
  task: {src: tree, dest: ~/d, mode: pull}
  error: use find, and fetch
