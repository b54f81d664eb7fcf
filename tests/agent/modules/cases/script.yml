runs with its arguments:
  task: {cmd: "say.sh 'a b' é", chdir: $SHARED}
  command: true
  repeats: true
  preview: {skipped: true, changed: false}
  result: {changed: true, rc: 0, stdout_lines: [$SHARED, a b, é]}
takes an interpreter:
  task: {cmd: one, executable: cat -n}
  command: true
  repeats: true
  result: {changed: true, stdout: "     1\tone\n"}
is skipped once its work is there:
  before: {f: x}
  task: {cmd: say.sh, creates: ~/f}
  result: {skipped: true}
refuses an open quote:
  task: "'say.sh"
  error: expected a script's name
