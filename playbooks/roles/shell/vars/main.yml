# In the home, so that no shell waits for shared storage to read them.
shell_folder: ~/.config/provision/shell

# As shell text. Where a start-up file exports another HOME, ~ would mean one folder above that line and another below.
shell_home_word: "{{ ansible_env.HOME | quote if fresh_login.home_changes else '\"$HOME\"' }}"
shell_settings: "{{ (ansible_env.HOME ~ shell_folder[1:]) | quote if fresh_login.home_changes else shell_folder }}"
shell_bashrc_word: "{{ '~' if not fresh_login.home_changes else shell_home_word if fresh_login.home == '~' else fresh_login.home | quote }}/.bashrc"

shell_name: "{{ ansible_env.SHELL | default(ansible_user_shell, true) | basename }}"
shell_zsh_folder: "{{ fresh_login.zsh_folder }}"

shell_all_exports: "{{ shell_exports | combine(extra_shell_exports) }}"
shell_all_aliases: "{{ shell_aliases | combine(extra_shell_aliases) }}"

shell_given_variables: >-
  {{ ({'PROD': team_work} | combine(lookup('template', 'team_variables.j2', convert_data=false) | from_json) if team_work else {})
     | combine(shell_all_exports) }}
# The token is kept in HF_HOME, unless it has a place of its own.
shell_variables: >-
  {{ ({'HF_TOKEN_PATH': '~/.cache/huggingface/token'} if team_group and shell_all_exports.get('HF_HOME') else {})
     | combine(shell_given_variables) | dict2items | rejectattr('value', 'none') | items2dict }}
shell_alias_names: >-
  {{ (['start-prod'] if team_start_script else []) + (['myjobs'] if slurm_helpers | bool else [])
     + (['locate'] if locate_indexes else []) + shell_all_aliases | dict2items | rejectattr('value', 'none') | map(attribute='key') | list }}
shell_switches: "{{ team_group is truthy and shell_switch_group | bool }}"

# Tells a running shell that the settings are no longer those that it has read.
shell_version: "v{{ ([fresh_login.variables, shell_all_aliases, slurm_helpers, gsutil] | string | hash('sha1'))[:8] }}"

# tcsh and fish get the umask, the variables and the group, where one is the login shell.
shell_other: >-
  {{ {'settings': 'env.csh', 'file': fresh_login.cshrc, 'line': 'if ( -r PATH ) source PATH'} if shell_name in ['csh', 'tcsh']
     else {'settings': 'env.fish', 'file': fresh_login.home ~ '/.config/fish/conf.d/00-provision.fish', 'line': 'if test -r PATH; source PATH; end'}
     if shell_name == 'fish' else {} }}

# Bash reads the first login file that exists. Where .profile is shared, a new one could displace another machine's.
shell_login_file: "{{ fresh_login.profile or fresh_login.home ~ ('/.bash_profile' if backups else '/.profile') }}"
shell_bashrc: "{{ fresh_login.home }}/.bashrc"

# A $ZDOTDIR may be set by ~/.zshenv, or before it.
shell_zshenv_files: "{{ [fresh_login.home ~ '/.zshenv', shell_zsh_folder ~ '/.zshenv'] | unique | list if shell_zsh | bool else [] }}"
shell_zsh_blocks: >-
  {{ shell_zshenv_files | product(['env.sh']) | list
     + ([[shell_zsh_folder ~ '/.zshrc', 'rc.sh'], [shell_zsh_folder ~ '/.zlogin', 'login.sh']] if shell_zsh | bool else []) }}
shell_blocks: "{{ [[shell_bashrc, 'rc.sh'], [shell_login_file, 'login.sh']] + shell_zsh_blocks }}"

# Quoted for the shell, but for a leading ~/.
shell_conda_script: >-
  {{ (conda_prefix ~ '/etc/profile.d/conda.sh') | quote | regex_replace("^'~/", "~/'") }}

# By start-up file, the file that takes the person's lines.
shell_edit: "{{ dict(shell_blocks | map('first') | zip(shell_blocks | map('first'))) | combine(fresh_login.edit) }}"
