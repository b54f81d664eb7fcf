# Homes that people have lived in. test_gallery.py holds each to the law, and home.py says what the keys mean.

stock Debian:
  files: {.bashrc: <debian-bashrc>, .profile: <debian-profile>, .bash_logout: "echo bye >> ~/logouts\n"}
  has: [ls]

stock RHEL, with .bashrc.d:
  files:
    .bashrc: <rhel-bashrc>
    .bash_profile: <rhel-bash_profile>
    .bashrc.d/work.sh: |
      gpu() { echo "$@"; }
      export MY_EDITOR=vim
      MY_LOADS=x$MY_LOADS
  has: [ll, gpu, MY_EDITOR]

no dotfiles at all:
  files: {}

conda init below the guard:
  files: {.bashrc: "<debian-bashrc><conda-init>", .profile: <debian-profile>}
  has: [conda, CONDA_PREFIX]

a .bash_profile with conda, an alias and a prompt, which never reads .bashrc:
  files:
    .bashrc: |
      <debian-bashrc>
      alias gs='git status'
      export MY_EDITOR=nano
    .bash_profile: |
      . <CONDA>/etc/profile.d/conda.sh
      alias gs='git status -s'
      export MY_EDITOR=vim
      PS1='mine \w> '
      MY_LOCAL=unexported
  has: [conda, gs, MY_EDITOR]

CONDA_ENVS_DIRS above the guard, and conda run during start-up:
  files:
    .profile: <debian-profile>
    .bashrc: |
      export CONDA_ENVS_DIRS=~/.conda/envs
      . <CONDA>/etc/profile.d/conda.sh
      <guard>
      conda activate mine
  has: [conda, CONDA_ENVS_DIRS, CONDA_PREFIX]
  without: [CONDA_ENVS_PATH]
  says: ["~/.bashrc:6 sets CONDA_ENVS_DIRS, which overrides"]

Lmod, with the site's default modules loaded once:
  site_profile: |
    . <SITE>/lmod.sh
    module use <SITE>/modules
    if [ -z "$SITE_READY" ]; then
        export SITE_READY=1 TMPDIR=/var/tmp PATH=$PATH:/opt/site/bin
        module load cuda
        quota_left() { echo plenty; }
        alias sq='squeue --me'
    fi
  files: {.bashrc: <rhel-bashrc>, .bash_profile: "<rhel-bash_profile>module load python\n"}
  has: [module, quota_left, sq, LD_LIBRARY_PATH, TMPDIR, PYTHON_LOADED]

Lmod set up by .bashrc, for commands too:
  files:
    .profile: <debian-profile>
    .bashrc: |
      . /usr/share/lmod/lmod/init/bash
      module use <SITE>/modules
      module load cuda
      <guard>
  has: [module, LD_LIBRARY_PATH]

zsh with a framework and an instant prompt:
  shell: zsh
  files:
    .zshrc: |
      # As Powerlevel10k does: until the first prompt, the terminal is taken away from the rest of this file.
      exec {saved_in}<&0 {saved_out}>&1 </dev/null >~/.instant-prompt
      give_back() { exec <&$saved_in >&$saved_out; precmd_functions=(${precmd_functions:#give_back}) }
      precmd_functions+=(give_back)
      export ZSH=$HOME/.framework
      plugins=(git)
      source $ZSH/init.zsh
    .framework/init.zsh: |
      setopt prompt_subst extended_glob no_clobber hist_ignore_space share_history
      HISTFILE=~/.zsh_history SAVEHIST=100
      for plugin in $plugins; do source $ZSH/plugins/$plugin.zsh; done
      alias -g G='| grep' ...=../..
      alias grep='grep --color=auto' rm='rm -i'
      PROMPT='%F{cyan}%c%f $(git_prompt) '
    .framework/plugins/git.zsh: |
      git_prompt() { print -n main }
      alias gst='git status'
  has: [gst, git_prompt, ZSH]

zsh with ZDOTDIR, which is not exported, and linked files:
  shell: zsh
  files:
    .zshenv: |
      ZDOTDIR=~/.config/zsh
      export MY_EDITOR=vim HF_MODULES_CACHE=~/modules
    .config/zsh/.zprofile: |
      typeset -U path
      path=(~/bin $path)
      from_profile() { : }
    .config/zsh/.zshrc: {link: ../../.prezto/runcoms/zshrc}
    .prezto/runcoms/zshrc: |
      setopt no_unset warn_create_global
      alias l='ls -1A'
      PROMPT='%~ > '
  has: [l, from_profile, MY_EDITOR]
  own: [HF_MODULES_CACHE]
  says: ["~/.zshenv:5 sets HF_MODULES_CACHE, which overrides"]

zsh that reads .profile:
  shell: zsh
  files:
    .zprofile: "emulate sh -c '. ~/.profile'\n"
    .zshrc: "MY_LOADS=x$MY_LOADS\n"
    .profile: "export MY_EDITOR=ed LD_LIBRARY_PATH=/opt/mine/lib\n"
  has: [MY_EDITOR, LD_LIBRARY_PATH]

a .bash_profile that ends in exec zsh:
  files:
    .bashrc: <debian-bashrc>
    .bash_profile: |
      export MY_EDITOR=vim TRANSFORMERS_CACHE=~/models
      case $- in *i*) export SHELL=/usr/bin/zsh; exec zsh -l ;; esac
    .zshrc: "alias gs='git status'\nPROMPT='z %~ '\n"
    .zprofile: "from_profile() { : }\n"
  ends_in: zsh
  has: [gs, from_profile, MY_EDITOR]
  own: [TRANSFORMERS_CACHE]
  says: ["~/.bash_profile:4 sets TRANSFORMERS_CACHE, so a terminal and"]

a .bashrc that ends in exec fish:
  files:
    .profile: <debian-profile>
    .bashrc: "<guard>export MY_EDITOR=vim\nexec fish\n"
    .config/fish/config.fish: "function gs; git status; end\n"
    .local/share/fish/generated_completions/none.fish: ""
  ends_in: fish
  has: [gs, MY_EDITOR]
  says: ["a terminal ends in fish, which doesn't get"]

a .bashrc with exec zsh, which logins never read:
  files:
    .bash_profile: "alias gs='git status'\n"
    .bashrc: "<guard>exec zsh\n"
  has: [gs]

a .bash_profile whose function and long history the stock .bashrc would undo:
  files:
    .bashrc: <debian-bashrc>
    .bash_profile: |
      export HISTSIZE=100000 HISTFILESIZE=100000
      ls() { command ls -F "$@"; }
  has: [ls, HISTFILESIZE]

no login file, and a .bashrc whose helper starts tmux:
  files:
    .bashrc: "<guard>. ~/.bash_local\n"
    .bash_local: '[ -z "$TMUX" ] && exec tmux -S ~/.tmux-socket new-session'

tmux on login:
  files:
    .bashrc: "<debian-bashrc>alias gs='git status'\n"
    .tmux.conf: "set -g exit-unattached on\n"
    .profile: |
      <debian-profile>
      export MY_EDITOR=vim
      if [ -z "$TMUX" ] && [ -n "$SSH_TTY" ]; then exec tmux -S ~/.tmux-socket new-session -A -s main; fi
  has: [gs, MY_EDITOR, TMUX]

the site's files, which read .ext files:
  files:
    .bashrc: {site: "alias sq='squeue --me'\nif [ -e $HOME/.bashrc.ext ]; then . $HOME/.bashrc.ext; fi\n"}
    .bash_profile: {site: ". $HOME/.bashrc\nif [ -e $HOME/.bash_profile.ext ]; then . $HOME/.bash_profile.ext; fi\n"}
    .bashrc.ext: "export MY_EDITOR=vim\nMY_LOADS=x$MY_LOADS\n"
  has: [sq, MY_EDITOR]

a .bashrc that links to the site's, which reads a file that is not there yet:
  files:
    .bashrc: {link: <SITE>/skeleton-bashrc}
    .profile: <debian-profile>
  has: [sq]

the old runbook's pasted block:
  files:
    .bash_profile: ". ~/.bashrc\n"
    .bashrc: |
      [[ $- != *i* ]] && return
      if [[ $(id -gn) != "<GROUP>" ]]; then
          newgrp <GROUP>
          exit
      fi
      umask 0007
      export PROD=<WORK>
      export CONDA_ENVS_PATH=$PROD/conda
      export HF_DATASETS_CACHE=$PROD/old-datasets
      alias start-prod='source $PROD/old-start'
      myjobs() { squeue -u "$USER"; }
  has: [start-prod, myjobs, PROD]
  own: [HF_DATASETS_CACHE]
  says: ["~/.bashrc:14 sets HF_DATASETS_CACHE, so a terminal and `ssh HOST COMMAND` have different values"]

a .bashrc that exports another HOME:
  files:
    .bash_profile: ". ~/.bashrc\n"
    .bashrc: "export HOME=<ELSEWHERE>\ncd\nalias gs='git status'\nMY_LOADS=x$MY_LOADS\n"
  has: [gs]

another HOME for terminals only:
  files:
    .bashrc: "<guard>export HOME=<ELSEWHERE>\nalias gs='git status'\n"
    .profile: <debian-profile>
  has: [gs]

an ssh-agent that an EXIT trap ends:
  files:
    .bashrc: <debian-bashrc>
    .profile: |
      <debian-profile>
      eval "$(ssh-agent -s)" >/dev/null
      trap 'ssh-agent -k >/dev/null' EXIT
  has: [SSH_AUTH_SOCK]

dotfiles from a repository, where .bashrc reads .bash_profile:
  files:
    .bashrc: {link: dotfiles/bashrc}
    .bash_profile: {link: dotfiles/bash_profile}
    dotfiles/bashrc: '[ -n "$PS1" ] && source ~/.bash_profile'
    dotfiles/bash_profile: |
      for file in ~/dotfiles/{aliases,prompt}; do source "$file"; done
      MY_LOADS=x$MY_LOADS
    dotfiles/aliases: "alias hello='echo mine' cat='cat -v' id='id -a'\nmkd() { mkdir -p \"$1\" && cd \"$1\"; }\n"
    dotfiles/prompt: "PROMPT_COMMAND='PS1=\"\\W $ \"'\n"
  has: [hello, mkd]
  says: ["the start-up files define hello themselves"]

strict options, a banner and a .bash_login:
  files:
    .bash_login: |
      set -u -o noclobber
      echo "Welcome back"
      readonly MY_TIMEOUT=900; export MY_TIMEOUT
      source ~/.bashrc
      myjobs() { echo mine; }
    .profile: "echo bash does not read this; exit\n"
    .bashrc: "set -u\nalias gs='git status'\n"
  has: [gs, myjobs, MY_TIMEOUT]

a venv that is active, and installers' lines:
  files:
    .bashrc: |
      <debian-bashrc>
      export NVM_DIR="$HOME/.nvm"
      [ -s "$NVM_DIR/nvm.sh" ] && \. "$NVM_DIR/nvm.sh"
      export VIRTUAL_ENV=~/venv PATH=~/venv/bin:$PATH PS1="(venv) $PS1"
    .profile: |
      . "$HOME/.cargo/env"
      <debian-profile>
    .nvm/nvm.sh: "nvm() { :; }\n"
    .cargo/env: 'export PATH="$HOME/.cargo/bin:$PATH"'
    .cargo/bin/sg: {program: "#!/bin/sh\necho this is ast-grep\n"}
  has: [nvm, VIRTUAL_ENV]

tcsh, with .cshrc and .login:
  shell: tcsh
  files:
    .cshrc: |
      setenv MY_EDITOR vi
      if ( ! $?prompt ) exit
      alias gs 'git status'
    .login: "setenv LD_LIBRARY_PATH /opt/mine/lib\n"
  has: [gs, MY_EDITOR, LD_LIBRARY_PATH]
  says: ["a terminal ends in tcsh, which doesn't get"]

fish as the login shell:
  shell: fish
  files:
    .config/fish/config.fish: "set -gx MY_EDITOR vim\nfunction gs; git status; end\n"
    .local/share/fish/generated_completions/none.fish: ""
  has: [gs, MY_EDITOR]
  says: ["a terminal ends in fish, which doesn't get"]
