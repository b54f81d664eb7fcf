only reads, and takes a folder that is missing:
  before: {d/: {}, l: {link: d}}
  task: {paths: [~/d, ~/l, $SHARED/none]}
refuses an unset variable:
  task: {paths: $UNSET/x}
  error: $UNSET is not set
