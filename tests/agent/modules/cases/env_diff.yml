finds nothing between an env and its link:
  before: {env/conda-meta/history: "", prod: {link: env}}
  task: {old: ~/prod, new: ~/env}
  result: {differences: []}
names a changed package:
  before: {old/conda-meta/zlib-1.2-0.json: "{}", new/conda-meta/zlib-1.3-0.json: "{}"}
  task: {old: ~/old, new: ~/new}
  result:
    differences:
      - {kind: package, name: zlib, change: changed, detail: 1.2 0 -> 1.3 0 (conda), group: "", patch: "", by: $ANY, time: $ANY}
takes files that name their own prefix for equal:
  before: {old/conda-meta/history: "", old/run: $HOME/old/bin, new/conda-meta/history: "", new/run: $HOME/new/bin}
  task: {old: ~/old, new: ~/new}
  result: {differences: []}
says that there is no history:
  before: {env/conda-meta/history: ""}
  task: {old: ~/env@last-good, new: ~/env}
  error: there is no snapshot of $HOME/env
refuses a date that doesn't exist:
  task: {old: ~/env@2030-02-30, new: ~/env}
  error: 2030-02-30 is not a date
refuses a file that is no snapshot:
  before: {notes: x}
  task: {old: ~/notes, new: ~/notes}
  error: $HOME/notes is not a snapshot
