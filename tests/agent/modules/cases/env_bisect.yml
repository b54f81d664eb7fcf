needs a check:
  before: {old/conda-meta/history: "", new/conda-meta/history: ""}
  task: {good: ~/old, bad: ~/new}
  error: no snapshot of yours has a check for these
says that nothing differs:
  before: {old/conda-meta/history: "", new/conda-meta/history: ""}
  task: {good: ~/old, bad: ~/new, check_with: "true"}
  error: GOOD and BAD have the same packages, files and variables
downloads both ends into the scratch folder:
  before: {old/conda-meta/history: "", new/conda-meta/history: "", new/notes: x, $SHARED/scratch/: {}}
  task: {good: ~/old, bad: ~/new, check_with: "true", phase: download, scratch: $SHARED/scratch, executable: /bin/false}
  skips: true
  repeats: true  # it takes its lock each time
  writes: [$SHARED/scratch]
  result: {changed: false, verified: false}
