passes an env that needs only the team's folders:
  before:
    $SHARED/conda/prod/conda-meta/history: ""
    $SHARED/conda/prod/lib/python3.11/site-packages/a.pth: "# a comment\n\n../../../../../code\nimport os\n"
    $SHARED/conda/prod/bin/python: {link: python3.11}
  task: {path: $SHARED, private: "~"}
  result: {envs: [$SHARED/conda/prod], imports: []}
finds a relative path into the home, in an env of a conda installation:
  before:
    $SHARED/conda/conda-meta/history: ""
    $SHARED/conda/envs/prod/conda-meta/history: ""
    $SHARED/conda/envs/prod/lib/python3.11/site-packages/a.egg-link: "../../../../../../../home/my code\n."
  task: {path: $SHARED, private: "~", depth: 1}
  result:
    imports:
      - env: $SHARED/conda/envs/prod
        file: lib/python3.11/site-packages/a.egg-link
        path: $SHARED/conda/envs/prod/lib/python3.11/site-packages/../../../../../../../home/my code
finds an interpreter that is reached through a link in the home:
  before:
    prod: {link: $FAR}
    $SHARED/venv/pyvenv.cfg: ""
    $SHARED/venv/bin/python: {link: $HOME/prod/bin/python}
  task: {path: $SHARED, private: "~"}
  result: {imports: [{env: $SHARED/venv, file: bin/python, path: $HOME/prod/bin/python}]}
leaves out an env that is itself in a private folder:
  before: {$SHARED/me/venv/pyvenv.cfg: "", $SHARED/me/venv/bin/python: {link: $HOME/python}}
  task: {path: $SHARED, private: ["~", $SHARED/me]}
  result: {envs: [], imports: []}
refuses an area that is not mounted:
  task: {path: $FAR/none, private: "~"}
  error: does not exist
