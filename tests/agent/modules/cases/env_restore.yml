# Restores of packages need real installers, and are in tests/agent/envs.
builds an env that has only files:
  before: {env/conda-meta/history: "", env/notes: x, $SHARED/conda/: {}}
  task: {snapshot: ~/env, to: $SHARED/conda/copy, executable: /bin/false}
  command: true
  writes: [$SHARED/conda/copy]
  result: {finished: true, differences: []}
never writes over an env:
  before: {env/conda-meta/history: "", other/conda-meta/history: ""}
  task: {snapshot: ~/env, to: ~/other}
  error: restore never writes over anything
never writes over the original:
  before: {env/conda-meta/history: ""}
  task: {snapshot: ~/env, to: ~/env}
  error: restore never writes over anything
never writes into the original:
  before: {env/conda-meta/history: ""}
  task: {snapshot: ~/env, to: ~/env/copy}
  error: is inside $HOME/env
leaves nothing behind when something is unavailable:
  before: {env/conda-meta/zlib-1.3-0.json: '{"url": "file://$SHARED/noarch/zlib-1.3-0.conda"}'}
  task: {snapshot: ~/env, to: ~/copy}
  command: true
  error: "zlib 1.3 0 (conda): can't download"
refuses a file that is no snapshot:
  before: {notes: x}
  task: {snapshot: ~/notes, to: ~/copy}
  error: $HOME/notes is not a snapshot
needs a snapshot:
  task: {to: ~/copy}
  error: 'one of the following is required: snapshot, src'
