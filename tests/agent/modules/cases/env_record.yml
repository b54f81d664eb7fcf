skips an env that is yet to be built:
  task: {path: ~/prod}
  result: {skipped: true}
keeps a good snapshot beside the env:
  before:
    $SHARED/team/prod-0000000a/conda-meta/history: ""
    $SHARED/team/prod.build/0000000a/built: ""
    $SHARED/team/prod: {link: prod-0000000a}
  task: {path: $SHARED/team/prod, passed_in: 0000000a}
  result: {good: true}
  writes: [$SHARED/team/prod.history, $SHARED/team/prod.build]
  repeats: true  # each run takes the history's lock
does not call another env good than the one that passed:
  before: {fixed/conda-meta/history: "", env.build/0000000a/revision: "0", env: {link: fixed}}
  task: {path: ~/env, passed_in: 0000000a, shared: false}
  result: {changed: true, good: null}
