leaving_can_share: "{{ not team_group or team_group | string in ansible_user_groups | map('string') | list }}"

leaving_schedules: "{{ provision_state_dir | default('~/.local/state/provision') }}/schedules"

# Every file that onboarding may have put a block in, with the end of that block's marker.
leaving_blocks: >-
  {{ fresh_login.with_blocks | product(['', ': every shell', ': interactive shells', ': shared profile', ': start of login', ': login shells', ': team']) | list
     + ['~/.pdshrc', '~/.tmux.conf', '~/.config/tmux/tmux.conf', '~/.ssh/config'] | product(['']) | list }}

# Only the files that onboarding writes. Anything else in that folder belongs to the user.
leaving_files:
  - ~/.config/provision/shell/functions.sh
  - ~/.config/provision/shell/group.sh
  - ~/.config/provision/shell/profile.sh
  - ~/.config/provision/shell/env.sh
  - ~/.config/provision/shell/env.csh
  - ~/.config/provision/shell/env.fish
  - ~/.config/provision/shell/rc.sh
  - ~/.config/provision/shell/login.sh
  - ~/.config/provision/default-project
