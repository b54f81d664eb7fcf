records the version in use:
  before: {prod-0000000a/conda-meta/history: "", prod.build/0000000a/built: "", prod: {link: prod-0000000a}}
  task: {path: ~/prod}
  writes: [prod.build]
names a missing env:
  task: {path: ~/prod}
  error: there is no env at $HOME/prod
