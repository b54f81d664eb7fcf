finds text in a file:
  before: {log: "x\nready é\n"}
  task: {path: ~/log, search_regex: "^ready (.*)$"}
  skips: true
  result: {match_groups: [é], elapsed: 0}
gives up:
  task: {path: ~/log, timeout: 0}
  skips: true
  error: Timeout when waiting for file $HOME/log
needs a port to drain:
  task: {path: ~/log, state: drained}
  error: needs a port
