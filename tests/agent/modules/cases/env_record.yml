skips an env that is yet to be built:
  task: {path: ~/prod}
  result: {skipped: true}
keeps a good snapshot beside the env:
  before: {$SHARED/team/prod/conda-meta/history: ""}
  task: {path: $SHARED/team/prod, checks: ["true", "test -d $CONDA_PREFIX"]}
  result: {good: true}
  writes: [$SHARED/team/prod.history]
  repeats: true  # each run takes the history's lock
keeps a personal env's to the account:
  before: {env/conda-meta/history: ""}
  task: {path: ~/env, checks: ["true"], shared: false}
  result: {changed: true, good: true}
