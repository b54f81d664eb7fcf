# A home as the first release's onboarding.yml left it, with the variables of home.py. Never regenerate it.
.bash_profile: |
  alias gs='git status'
  from_profile() { :; }
  export MY_EDITOR=vim
  PS1='mine> '
  # BEGIN provision: login shells
  if [ -r ~/.config/provision/shell/login.sh ]; then
      . ~/.config/provision/shell/login.sh
  fi
  # END provision: login shells
.bashrc: |
  # BEGIN provision: every shell
  # Keep this above any line that returns for non-interactive shells.
  _provision_bashrc=$$
  if [ -r ~/.config/provision/shell/env.sh ]; then . ~/.config/provision/shell/env.sh; fi
  # END provision: every shell
  case $- in *i*) ;; *) return ;; esac
  alias ll='ls -l'
  PS1='from bashrc> '
  # BEGIN provision: interactive shells
  if [ -r ~/.config/provision/shell/rc.sh ]; then . ~/.config/provision/shell/rc.sh; fi
  # END provision: interactive shells
.config/provision/shell/env.sh: |
  # Written by provision, which overwrites edits. Every shell reads this, so it prints nothing and touches no storage.
  _provision_env=$$
  umask 0007
  export PROD=<WORK>
  export CONDA_ENVS_PATH=<WORK>/conda
  export TRANSFORMERS_CACHE=<WORK>/models
  export HF_DATASETS_CACHE=<WORK>/datasets
  export HF_MODULES_CACHE=<WORK>/modules
  export HF_METRICS_CACHE=<WORK>/metrics
  export DATASETS_CUSTOM=<WORK>/datasets-custom
  if [ -n "${BASH_VERSION-}${ZSH_VERSION-}" ] && [ -r ~/.config/provision/shell/functions.sh ]; then
      . ~/.config/provision/shell/functions.sh
  fi
.config/provision/shell/functions.sh: |
  # Written by provision, which overwrites edits. Functions for bash and zsh; none runs until it is called.

  # Whether a file on shared storage can be read. A dead mount costs two seconds and not the login.
  function _provision_readable {
      if command -v timeout >/dev/null 2>&1; then
          command timeout --foreground -s KILL 2 test -r "$1" 2>/dev/null
          case $? in 0) return 0 ;; 124 | 137) return 1 ;; esac
      fi
      [ -r "$1" ]
  }

  # Continues a terminal session in the team group. It comes last in start-up, since nothing after it runs.
  function _provision_switch_group {
      local group=team
      case $- in *i*) ;; *) return 0 ;; esac
      [ -t 0 ] && [ -z "${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}${PROVISION_NEWGRP-}" ] || return 0
      [ "$(command id -gn 2>/dev/null)" != "$group" ] || return 0
      case " $(command id -Gn 2>/dev/null) " in *" $group "*) ;; *) return 0 ;; esac
      export PROVISION_NEWGRP=1
      # Try it first: if newgrp refused, `exit` would lock the account out.
      command newgrp "$group" </dev/null >/dev/null 2>&1 || return 0
      # newgrp is setuid, so the loader drops these two; rc.sh puts them back.
      PROVISION_LD_LIBRARY_PATH=${LD_LIBRARY_PATH-} PROVISION_TMPDIR=${TMPDIR-} command newgrp "$group"
      exit
  }

  # The job's first node, as for MASTER_ADDR.
  function first_node {
      local nodes
      nodes=$(scontrol show hostnames ${SLURM_JOB_NODELIST:+"$SLURM_JOB_NODELIST"}) && [ -n "$nodes" ] || return 1
      printf '%s\n' "${nodes%%$'\n'*}"
  }

  # A DeepSpeed hostfile for the job: makehostfile [SLOTS] > hostfile. SLOTS defaults to the GPUs of a node.
  function makehostfile {
      local nodes node slots=${1:-${SLURM_GPUS_ON_NODE-}} gpus=${SLURM_STEP_GPUS:-${SLURM_JOB_GPUS-}}
      if [ -z "$slots" ] && [ -n "$gpus" ]; then
          gpus=${gpus//[^,]/}
          slots=$((${#gpus} + 1))
      fi
      case $slots in '' | *[!0-9]*)
          echo "makehostfile: give the slots per node, as in: makehostfile 4 > hostfile" >&2
          return 2
      esac
      nodes=$(scontrol show hostnames ${SLURM_JOB_NODELIST:+"$SLURM_JOB_NODELIST"}) && [ -n "$nodes" ] || return 1
      printf '%s\n' "$nodes" | while read -r node; do printf '%s slots=%s\n' "$node" "$slots"; done
  }
.config/provision/shell/login.sh: |
  # Written by provision, which overwrites edits. The end of bash's login file and of .zlogin reads this.
  if [ -n "${BASH_VERSION-}" ] && [ "${_provision_bashrc-}" != $$ ] && [ -r ~/.bashrc ]; then
      # Under the name sh, bash can't read all that a .bashrc may hold.
      shopt -qo posix || . ~/.bashrc
  fi
  [ "${_provision_env-}" = $$ ] || . ~/.config/provision/shell/env.sh
  # Again, since a system file that was read meanwhile may have set another.
  umask 0007
  if [ -n "${BASH_VERSION-}${ZSH_VERSION-}" ]; then _provision_switch_group; fi
.config/provision/shell/rc.sh: |
  # Written by provision, which overwrites edits. The end of .bashrc and .zshrc reads this.

  [ "${_provision_env-}" = $$ ] || . ~/.config/provision/shell/env.sh
  # Again, since a system file that was read meanwhile may have set another.
  umask 0007
  case $- in *i*) ;; *) return 0 ;; esac

  if [ -n "${PROVISION_LD_LIBRARY_PATH-}" ]; then export LD_LIBRARY_PATH="$PROVISION_LD_LIBRARY_PATH"; fi
  if [ -n "${PROVISION_TMPDIR-}" ]; then export TMPDIR="$PROVISION_TMPDIR"; fi
  unset PROVISION_LD_LIBRARY_PATH PROVISION_TMPDIR

  alias start-prod >/dev/null 2>&1 || alias start-prod='source <WORK>/start-prod'
  alias myjobs >/dev/null 2>&1 || alias myjobs='squeue -u "$USER" -o "%.16i %.9P %.26j %.8T %.10M %.8l %.6D %.20S %R"'
  alias hello='echo team'

  # A login shell has more to read, and switches in login.sh.
  if [ -n "${ZSH_VERSION-}" ]; then
      [[ -o login ]] || _provision_switch_group
  else
      shopt -q login_shell || _provision_switch_group
  fi
.zlogin: |
  # BEGIN provision
  if [ -r ~/.config/provision/shell/login.sh ]; then . ~/.config/provision/shell/login.sh; fi
  # END provision
.zprofile: |
  alias gs='git status'
  from_profile() { :; }
.zshenv: |
  export MY_EDITOR=vim
  # BEGIN provision
  if [ -r ~/.config/provision/shell/env.sh ]; then . ~/.config/provision/shell/env.sh; fi
  # END provision
.zshrc: |
  alias ll='ls -l'
  PS1='mine> '
  # BEGIN provision
  if [ -r ~/.config/provision/shell/rc.sh ]; then . ~/.config/provision/shell/rc.sh; fi
  # END provision
