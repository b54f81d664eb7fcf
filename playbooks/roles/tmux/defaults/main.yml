tmux: false
tmux_options:
  mouse: true
  history-limit: 50000
  default-terminal: screen-256color
