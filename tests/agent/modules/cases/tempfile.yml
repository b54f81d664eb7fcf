makes a private file:
  task: {path: ~/, prefix: random-, suffix: .txt}
  repeats: true
  after: {$PATH: {text: "", mode: "600"}}
makes a private folder:
  umask: 0002
  task: {path: $SHARED, prefix: random-, state: directory}
  repeats: true
  after: {$PATH/: {mode: "700"}}
needs the folder:
  task: {path: ~/no, state: directory}
  error: the folder $HOME/no does not exist
refuses a prefix that leads elsewhere:
  task: {prefix: ../x}
  error: part of a name
