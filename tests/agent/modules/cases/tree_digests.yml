gives a digest for a file and for each name in a folder:
  before: {f: {text: x, mode: "600"}, d/: {mode: "750"}, d/same: x, d/other: y}
  task: {paths: [~/f, ~/d, ~/none]}
  result:
    trees:
      ~/f: {kind: file, open_to: "000", digests: {.: 7068722a37c4a3aa62ce5f18b8b291c27308af5d}}
      ~/d: {kind: directory, open_to: "050", digests: {same: 7068722a37c4a3aa62ce5f18b8b291c27308af5d, other: ee836511186d049eae1ae8b59c3effffc235df05}}
refuses an unset variable:
  task: {paths: [$UNSET/x]}
  error: $UNSET is not set
