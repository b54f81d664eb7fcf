makes the link:
  before: {v1/conda-meta/history: ""}
  task: {prefix: ~/v1, as: ~/prod}
  after: {prod: {link: v1}}
switches the link, and keeps the old env:
  before: {v1/conda-meta/history: "", $SHARED/v2/conda-meta/history: "", prod: {link: v1}}
  task: {prefix: $SHARED/v2, as: ~/prod, check_with: test -d "$CONDA_PREFIX/conda-meta"}
  result: {previous: $HOME/v1}
  after: {prod: {link: $SHARED/v2}}
leaves a link that is right:
  before: {v1/conda-meta/history: "", prod: {link: $HOME/v1}}
  task: {prefix: ~/v1, as: ~/prod, check_with: "false"}
refuses to move a real folder unasked:
  before: {prod/conda-meta/history: "", v2/conda-meta/history: ""}
  task: {prefix: ~/v2, as: ~/prod}
  error: use --move-aside
moves a real folder aside when asked:
  before: {prod/conda-meta/history: old, v2/conda-meta/history: ""}
  task: {prefix: ~/v2, as: ~/prod, move_aside: true}
  result: {previous: $HOME/prod.old}
  warning: works again only after undo
  after: {prod/conda-meta/history: null, prod: {link: v2}, prod.old/conda-meta/history: old}
refuses a name that holds something else:
  before: {prod/thesis.tex: x, v2/conda-meta/history: ""}
  task: {prefix: ~/v2, as: ~/prod, move_aside: true}
  error: is neither a link nor an env
refuses an env that the team can't enter:
  before: {v1/conda-meta/history: "", v2/: {mode: "0700"}, v2/conda-meta/history: "", prod: {link: v1}}
  task: {prefix: ~/v2, as: ~/prod}
  error: can't enter $HOME/v2
refuses a folder that is no env:
  before: {v2/: {}}
  task: {prefix: ~/v2, as: ~/prod}
  error: is neither a conda env nor a venv
makes the link in a shared folder:
  before: {$SHARED/conda/v1/conda-meta/history: ""}
  task: {prefix: $SHARED/conda/v1, as: $SHARED/conda/prod}
  after: {$SHARED/conda/prod: {link: v1}}
