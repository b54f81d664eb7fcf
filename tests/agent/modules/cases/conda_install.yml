# The installers here take the flags of the real ones: -b -f -p PREFIX.
runs the installer in batch mode:
  before: &installer
    i.sh: |
      [ "$1" = -b ] && mkdir -p "$4/bin" "$4/conda-meta" && echo conda > "$4/bin/conda" && chmod 755 "$4/bin/conda"
  task: {prefix: ~/conda, installer: ~/i.sh}
  command: true
  preview: {changed: true, prefix: $HOME/conda}
  after: &installed {conda/bin/conda: {text: "conda\n", mode: "755"}, conda/conda-meta/: {}}
  result: {executable: $HOME/conda/bin/conda}
needs no installer once it is there:
  before: *installed
  task: {prefix: ~/conda, installer: "https://example.invalid/i.sh"}
never runs one that fails its checksum:
  before: *installer
  task: {prefix: ~/conda, installer: ~/i.sh, checksum: "sha1:3f786850e387550fdab836ed7e6dc881de23001b"}
  error: did not match
a failure shows its last lines and leaves nothing:
  before: {i.sh: "mkdir -p $4/pkgs; echo ERROR: no room >&2; exit 1\n"}
  task: {prefix: ~/conda, installer: ~/i.sh}
  command: true
  repeats: true
  error: "exit status 1:\nERROR: no room"
  result: {changed: true}
keeps a folder that holds something else:
  before: {i.sh: "", conda/thesis.tex: x}
  task: {prefix: ~/conda, installer: ~/i.sh}
  error: exists and is not a conda installation
