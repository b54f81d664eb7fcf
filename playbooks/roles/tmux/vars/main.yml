tmux_files: [~/.tmux.conf, ~/.config/tmux/tmux.conf]

# Some versions read only the first that exists, so a new ~/.tmux.conf could displace the other.
tmux_file: "{{ tmux_files[1] if found[tmux_files[1]].exists and not found[tmux_files[0]].exists else tmux_files[0] }}"
