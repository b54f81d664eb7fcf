finds nothing in a healthy env:
  before: {env/conda-meta/zlib-1.3-0.json: '{"files": ["lib/libz.so"]}', env/lib/libz.so: x}
  task: {prefix: ~/env}
  result: {findings: []}
names a missing file and the fix:
  before: {env/conda-meta/zlib-1.3-0.json: '{"files": ["lib/libz.so"]}', env/lib/: {}}
  task: {prefix: ~/env}
  result:
    findings:
      - {kind: missing, cause: "zlib: lib/libz.so", fix: conda install -p $HOME/env --force-reinstall zlib=1.3=0}
names a record that was cut short:
  before: {env/conda-meta/zlib-1.3-0.json: '{"fil'}
  task: {prefix: ~/env}
  result:
    findings:
      - kind: record
        cause: conda-meta/zlib-1.3-0.json is damaged
        fix: conda install -p $HOME/env --force-reinstall zlib=1.3=0
doesn't wait on a pipe:
  before: {env/conda-meta/history: "", env/lib/python3.11/site-packages/a.pth: {fifo: true}}
  task: {prefix: ~/env}
  result: {findings: []}
names a missing env:
  task: {prefix: ~/env}
  error: there is no env at $HOME/env
refuses a start that is not a date:
  before: {env/conda-meta/history: ""}
  task: {prefix: ~/env, since: monday}
  error: "since: expected a date"
