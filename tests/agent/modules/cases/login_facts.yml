names the login file that bash reads, and keeps .bashrc from undoing its lines:
  before: {.bash_login: "PS1='mine> '\n", .profile: ""}
  task: {}
  result: {ansible_facts: {fresh_login: {home: "~", profile: ~/.bash_login, load_bashrc: false, edit: {~/.bashrc: ~/.bashrc}}}}
gives a variable the name that the account uses for it:
  before: {.profile: "export CONDA_ENVS_DIRS=/mine\n"}
  task: {variables: {CONDA_ENVS_PATH: /team}}
  result: {ansible_facts: {fresh_login: {variables: {CONDA_ENVS_DIRS: /team, CONDA_ENVS_PATH: null}}}}
prefers the personal file that a read-only one reads:
  before: {.bashrc: {text: ". ~/.cargo/env\n. ~/.bashrc.ext\n", mode: "444"}, .bashrc.ext: "# BEGIN provision\n# END provision\n"}
  task: {}
  result: {ansible_facts: {fresh_login: {edit: {~/.bashrc: ~/.bashrc.ext}, with_blocks: [~/.bashrc.ext]}}}
