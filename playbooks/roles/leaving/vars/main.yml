leaving_can_share: "{{ not team_group or team_group | string in ansible_user_groups | map('string') | list }}"

leaving_schedules: "{{ provision_state_dir | default('~/.local/state/provision') }}/schedules"

# Every file that onboarding may have put a block in, with the end of that block's marker.
leaving_zsh_folder: "{{ ansible_env.ZDOTDIR | default('~', true) }}"
leaving_blocks: >-
  {{ (['~/.bashrc'] | product([': every shell', ': interactive shells']) | list
      + [('~/.bash_profile', ': shared profile')]
      + ['~/.bash_profile', '~/.bash_login', '~/.profile'] | product([': login shells']) | list
      + [leaving_zsh_folder ~ '/.zshenv', leaving_zsh_folder ~ '/.zshrc', leaving_zsh_folder ~ '/.zlogin', '~/.zshenv',
         '~/.pdshrc', '~/.tmux.conf', '~/.config/tmux/tmux.conf', '~/.ssh/config'] | unique | product(['']) | list) }}

# Only what onboarding writes: whatever else lies in that folder is the person's.
leaving_files:
  - ~/.config/provision/shell/functions.sh
  - ~/.config/provision/shell/env.sh
  - ~/.config/provision/shell/rc.sh
  - ~/.config/provision/shell/login.sh
  - ~/.config/provision/default-project
