# tool.tar.gz holds tool/ with run (0755), é.txt, link -> run, and twin, a hard link of run. data.zip holds two files.
unpacks files, links and modes:
  task: {src: tool.tar.gz, dest: "~", list_files: true}
  after: &tool
    tool/run: {text: "run\n", mode: "755"}
    tool/é.txt: "notes\n"
    tool/link: {link: run}
    tool/twin: {hard: tool/run}
  result: {handler: TgzArchive, state: directory, files: [tool/, tool/run, tool/é.txt, tool/link, tool/twin]}
unpacks a zip that names no folders:
  before: {d/: {}}
  task: {src: data.zip, dest: d}
  after: {d/data/a.csv: "a\n", d/data/é.csv: "b\n"}
  result: {handler: ZipArchive}
leaves what is right:
  before: *tool
  task: {src: tool.tar.gz, dest: "~"}
replaces only what differs, and keeps what else is there:
  before: {data/a.csv: "old\n", data/mine: x, data/é.csv: {text: "b\n", mode: "600"}}
  task: {src: data.zip, dest: "~"}
  after: {data/a.csv: "a\n", data/é.csv: "b\n"}
keeps newer files:
  before: {data/a.csv: "new\n", data/é.csv: {text: "old\n", mtime: 1000}}
  task: {src: data.zip, dest: "~", keep_newer: true}
  after: {data/é.csv: "b\n"}
replaces a link, and never writes through it:
  before: {data/a.csv: {link: $SHARED/precious}, $SHARED/precious: x}
  task: {src: data.zip, dest: "~"}
  after: {data/a.csv: "a\n", data/é.csv: "b\n"}
refuses a folder that is a link to outside:
  before: {d/data: {link: $SHARED}}
  task: {src: data.zip, dest: d}
  error: which is not a folder inside $HOME/d
follows a link that stays inside:
  before: {d/data: {link: real}, d/real/: {}}
  task: {src: data.zip, dest: d}
  after: {d/real/a.csv: "a\n", d/real/é.csv: "b\n"}
writes nothing if one member can't land:
  before: {data/é.csv/mine: x}
  task: {src: data.zip, dest: "~"}
  error: is a directory, and the archive has a file there
strips and excludes:
  task: {src: tool.tar.gz, dest: "~", extra_opts: [--strip-components=1], exclude: ["*.txt", run, link]}
  after: {twin: {text: "run\n", mode: "755"}}
renames:
  task: {src: data.zip, dest: "~", extra_opts: [--transform, 's,^data/\(.\),d/\1\1,'], include: [data/a.csv]}
  after: {d/aa.csv: "a\n"}
an included name must be there:
  task: {src: data.zip, dest: "~", include: [data/c.csv]}
  error: it holds no data/c.csv
gives a mode and a group to all of it:
  task: {src: data.zip, dest: "~", mode: "g+w,o=", group: "{{ team }}"}
  after:
    data/: {mode: "770", group: team}
    data/a.csv: {text: "a\n", mode: "660", group: team}
    data/é.csv: {text: "b\n", mode: "660", group: team}
keeps a team folder's group and setgid:
  before: {$SHARED/t/: {mode: "2770", group: team}}
  umask: 7
  task: {src: data.zip, dest: $SHARED/t, include: [data/a.csv]}
  after: {$SHARED/t/data/: {mode: "2770", group: team}, $SHARED/t/data/a.csv: {text: "a\n", mode: "640", group: team}}
creates skips it:
  before: {d/done: x}
  task: {src: data.zip, dest: d, creates: done}
  result: {skipped: true}
needs the folder:
  task: {src: data.zip, dest: d}
  error: must be an existing dir
refuses what is no archive:
  before: {a.tar: "text\n"}
  task: {src: a.tar, remote_src: true, dest: "~"}
  error: it is not a zip or tar archive
refuses an option that it doesn't know:
  task: {src: data.zip, dest: "~", extra_opts: [--absolute-names]}
  error: "'--absolute-names' is not supported"
