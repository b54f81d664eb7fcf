runs in a shell, and trims nothing:
  task: echo é | cat
  command: true
  repeats: true
  preview: {skipped: true, changed: false}
  result: {changed: true, rc: 0, stdout: "é\n"}
fails with the exit status:
  task: exit 3
  command: true
  repeats: true
  error: non-zero return code
  result: {changed: true, rc: 3}
splits lines as command does:
  task: printf 'a\fb\n'
  command: true
  repeats: true
  preview: {skipped: true, changed: false}
  result: {changed: true, stdout_lines: [a, b]}
