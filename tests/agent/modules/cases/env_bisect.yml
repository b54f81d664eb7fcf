needs a check:
  before: {old/conda-meta/history: "", new/conda-meta/history: ""}
  task: {good: ~/old, bad: ~/new}
  error: no snapshot of yours has a check for these
says that nothing differs:
  before: {old/conda-meta/history: "", new/conda-meta/history: ""}
  task: {good: ~/old, bad: ~/new, check_with: "true"}
  error: GOOD and BAD have the same packages, files and variables
