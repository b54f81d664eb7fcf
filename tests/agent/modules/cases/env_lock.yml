keeps nothing for a first version:
  task: {path: ~/prod, version: 0000000b}
  result: {version: 0000000b, conda: [], pip: []}
keeps what is in use:
  before: &built
    prod-0000000a/conda-meta/zlib-1.2-h1.json: "{}"
    prod-0000000a/lib/python3.11/site-packages/A_b-1.0.dist-info/RECORD: ""
    prod.build/0000000a/revision: "0"
    prod.build/published: {link: 0000000a}
    prod: {link: prod-0000000a}
  task: {path: ~/prod, version: 0000000b, follow_edits: true}
  result: {version: 0000000b, conda: [zlib=1.2=h1], pip: [a-b==1.0]}
frees what is to be upgraded:
  before: *built
  task: {path: ~/prod, version: 0000000a, follow_edits: true, upgrade: A.B}
  result: {conda: [zlib=1.2=h1], pip: []}
keeps nothing for another revision:
  before: *built
  task: {path: ~/prod, version: 0000000b, follow_edits: true, revision: "2"}
  result: {conda: [], pip: []}
keeps nothing if the revision in use is not known:
  before: {prod-0000000a/conda-meta/zlib-1.2-h1.json: "{}", prod.build/: {}, prod: {link: prod-0000000a}}
  task: {path: ~/prod, version: 0000000b, revision: "2"}
  result: {conda: []}
  warning: takes the newest releases
refuses to upgrade what is not there:
  before: *built
  task: {path: ~/prod, version: 0000000a, upgrade: nupmy}
  error: can't upgrade nupmy
takes no path from a link:
  before: {prod.build/0000000a.upgraded: {link: ../../elsewhere}}
  task: {path: ~/prod, version: 0000000a}
  result: {version: 0000000a}
refuses a version that is no hash:
  task: {path: ~/prod, version: ../x}
  error: expected 8 hex digits
