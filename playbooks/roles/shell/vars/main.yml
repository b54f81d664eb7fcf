# In the home, so that no shell waits for shared storage to read them.
shell_folder: ~/.config/provision/shell

shell_name: "{{ ansible_env.SHELL | default(ansible_user_shell, true) | basename }}"
shell_zsh_folder: "{{ ansible_env.ZDOTDIR | default('~', true) }}"

shell_login_files: [~/.bash_profile, ~/.bash_login, ~/.profile]
shell_files_of_interest: "{{ shell_login_files + [shell_zsh_folder ~ '/.zshrc'] }}"

# Bash reads the first that exists. Where .profile is shared, a new one could displace another machine's.
shell_login_found: "{{ shell_login_files | zip(shell_login_files | map('extract', found)) | selectattr('1.exists') | map('first') | list }}"
shell_login_file: "{{ shell_login_found | first | default('~/.bash_profile' if backups else '~/.profile') }}"

# Quoted for the shell, but for a leading ~/.
shell_conda_script: >-
  {{ (conda_prefix ~ '/etc/profile.d/conda.sh') | quote | regex_replace("^'~/", "~/'") }}
