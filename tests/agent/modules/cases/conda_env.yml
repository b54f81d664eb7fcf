# No conda is on this PATH, so none of these can have started one. tests/agent/tools/test_conda.py runs micromamba.
conda-meta says that there is nothing to do:
  before: &env
    e/conda-meta/python-3.11.9-h1_cpython.json: "{}"
    e/conda-meta/torch-tools-2.0-cuda_0.json: '{"url": "https://example.org/pytorch/linux-64/x.conda", "md5": "00000000000000000000000000000000"}'
  task: {prefix: ~/e, packages: [python=3.11, "pytorch::torch-tools >=1.9,<3 cuda*"]}
  result: {prefix: $HOME/e, installed: [], removed: []}
also for an explicit list:
  before:
    <<: *env
    lock: "# linux-64\n@EXPLICIT\nhttps://example.org/linux-64/torch-tools-2.0-cuda_0.conda#00000000000000000000000000000000\n"
  task: {prefix: ~/e, file: lock}
takes the name and the variables from environment.yml:
  before:
    .conda/envs/course/conda-meta/python-3.11.9-0.json: "{}"
    env.yml: "name: course\ndependencies:\n- python>=3.10  # new enough\nvariables:\n  SEED: '1'\n"
  task: {file: env.yml}
  after: {.conda/envs/course/conda-meta/state: '{"env_vars": {"SEED": "1"}}'}
names the missing tool:
  before: *env
  task: {prefix: ~/e, packages: [python=3.1], executable: no-conda}
  error: no-conda is not a program; load its module
runs the tool that it is given:
  before:
    tool: {text: "#!/bin/sh\nmkdir -p $4/conda-meta; echo $1 $5 $6 $7 $8 > $4/conda-meta/a-1-0.json\n", mode: "755"}
  task: {prefix: ~/e, packages: [a], channels: [c], executable: ~/tool}
  command: true
  after: {e/conda-meta/a-1-0.json: "create a --override-channels --channel c\n"}
  result: {installed: [a=1=0]}
removes an env:
  before: *env
  task: {prefix: ~/e, state: absent}
  after: {e/: null}
an empty list removes nothing:
  before: *env
  task: {prefix: ~/e, packages: [], state: absent}
removes nothing but an env:
  before: {e/thesis.tex: x}
  task: {prefix: ~/e, state: absent}
  error: is not a conda env
builds in no folder that holds something else:
  before: {e/thesis.tex: x}
  task: {prefix: ~/e, packages: [python]}
  error: exists and is not a conda env
names the line of a file that it can't read:
  before: {env.yml: "name: x\ndependencies: *all\n"}
  task: {file: env.yml}
  error: "env.yml:2: expected"
adds to an env:
  before:
    tool: {text: "#!/bin/sh\necho {} > $4/conda-meta/a-1-0.json\n", mode: "755"}
    $SHARED/conda/e/conda-meta/history: ""
  task: {prefix: $SHARED/conda/e, packages: [a], executable: ~/tool}
  command: true
  after: {$SHARED/conda/e/conda-meta/a-1-0.json: "{}\n"}
  own: [$SHARED/conda/e/conda-meta/a-1-0.json]
