a job that still runs:
  before: {.ansible_async/j1: "{}"}
  task: {jid: j1}
  result: {started: true, finished: false}
a job that has failed:
  before: {.ansible_async/j1: '{"ran": {"cmd": "x", "rc": 3, "began": 1, "ended": 3, "stdout": "a\nb\n", "stderr": ""}}'}
  task: {jid: j1}
  error: non-zero return code
  result: {changed: true, finished: true, rc: 3, stdout_lines: [a, b], delta: "0:00:02"}
  repeats: true
an unknown job:
  before: {notes: "{}"}
  task: {jid: ../notes}
  error: could not find job
