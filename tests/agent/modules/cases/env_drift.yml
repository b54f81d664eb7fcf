finds nothing before the first build:
  task: {path: ~/prod}
  result: {differences: []}
takes what is older than the build for part of it, where there is no baseline:
  before: {prod-0000000a/conda-meta/zlib-1.2-0.json: "{}", prod.build/0000000a/built: "", prod: {link: prod-0000000a}}
  setup: touch -d @1000000100 prod.build/0000000a/built; touch -d @1000000000 prod-0000000a/conda-meta/*.json
  task: {path: ~/prod}
  result: {differences: []}
says what to do about a damaged baseline:
  before: {prod-0000000a/conda-meta/history: "", prod.build/0000000a/baseline.snapshot: x, prod: {link: prod-0000000a}}
  task: {path: ~/prod}
  error: remove it
