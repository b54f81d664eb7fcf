runs a script:
  task: {cmd: "echo a | tr a b > f\necho c >> f", creates: f}
  command: true
  after: {f: "b\nc\n"}
gives both streams and the status:
  task: echo a; echo b >&2; exit 3
  command: true
  repeats: true
  preview: {skipped: true, cmd: echo a; echo b >&2; exit 3}
  error: non-zero return code
  result: {changed: true, rc: 3, stdout: a, stderr_lines: [b]}
takes another shell:
  task: {cmd: "echo {1..3}", executable: /bin/bash}
  command: true
  repeats: true
  result: {changed: true, stdout: 1 2 3}
reads nothing from the connection:
  task: cat
  command: true
  repeats: true
  result: {changed: true, stdout: ""}
adds no newline if told so:
  task: {cmd: cat > f, stdin: x, stdin_add_newline: false, creates: f}
  command: true
  after: {f: x}
