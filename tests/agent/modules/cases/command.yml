runs in the home, and check mode skips it:
  task: pwd
  command: true
  repeats: true
  preview: {skipped: true, changed: false, rc: 0, stdout: "", msg: Command would have run if not in check mode}
  result: {changed: true, rc: 0, stdout: $HOME, stdout_lines: [$HOME], stderr: "", cmd: [pwd], msg: ""}
has no shell, but expands variables:
  task: printf '%s\n' 'a b' > * $SHARED ~/x $UNSET é
  command: true
  repeats: true
  result: {changed: true, stdout_lines: [a b, ">", "*", $SHARED, $HOME/x, $UNSET, é]}
keeps arguments as they are:
  task: {argv: [echo, "~", $EMPTY], expand_argument_vars: false, strip_empty_ends: false}
  command: true
  repeats: true
  result: {changed: true, stdout: "~ $EMPTY\n"}
feeds stdin:
  task: {cmd: tee f, stdin: é, creates: f}
  command: true
  after: {f: "é\n"}
creates is relative to chdir, and makes check mode predict a change:
  before: {d/: {}, f: x}
  task: {cmd: touch f, chdir: ~/d, creates: f}
  command: true
  preview: {changed: true, skipped: null}
  after: {d/f: ""}
creates takes a glob:
  before: {a.log: x}
  task: {cmd: "false", creates: ~/*.log}
  result: {rc: 0, stdout: "skipped, since $HOME/*.log exists", start: null}
creates takes a name that looks like a glob:
  before: {"a[1]": x}
  task: {cmd: "false", creates: "a[1]"}
  result: {rc: 0}
removes needs the file:
  before: {f: x}
  task: {cmd: rm f, removes: f}
  command: true
  after: {f: null}
fails with the exit status:
  task: "false"
  command: true
  repeats: true
  error: non-zero return code
  result: {changed: true, rc: 1}
names a missing program:
  task: no-such-program x
  command: true
  error: "no-such-program: No such file or directory"
  result: {rc: 2, stdout: ""}
names a missing folder:
  task: {cmd: pwd, chdir: ~/no}
  command: true
  error: can't run in $HOME/no
refuses an open quote:
  task: echo 'a
  error: No closing quotation
refuses an empty command:
  task: {cmd: " "}
  error: no command given
