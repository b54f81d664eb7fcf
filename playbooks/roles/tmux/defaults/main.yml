# Whether to give tmux these global options. They go at the top of its file, so your own lines win.
tmux: false

tmux_options:
  mouse: true
  history-limit: 50000
  default-terminal: screen-256color
