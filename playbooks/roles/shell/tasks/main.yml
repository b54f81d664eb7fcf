# onboarding.yml has asked already, before its first change.
- import_role: {name: login_before}
  when: fresh_login.baseline is undefined

- name: Make a folder for the shell settings
  file: {path: "{{ item }}", state: directory, mode: go-w}
  loop: [~/.config, "{{ shell_folder | dirname }}", "{{ shell_folder }}"]

- name: Write the shell settings
  template: {src: "{{ item }}.j2", dest: "{{ shell_folder }}/{{ item }}", mode: "0644"}
  loop: >-
    {{ ['group.sh', 'functions.sh', 'env.sh', 'rc.sh', 'profile.sh', 'login.sh'] + ([shell_other.settings] if shell_other else []) }}

- name: Give every bash the umask and variables
  blockinfile:
    path: "{{ shell_edit[shell_bashrc] }}"
    create: true
    insertbefore: BOF
    marker: "# {mark} provision: every shell"
    block: |
      # Keep this above any line that returns for non-interactive shells.
      _provision_bashrc=$$
      if [ -r {{ shell_settings }}/env.sh ]; then . {{ shell_settings }}/env.sh; fi
  when: shell_edit[shell_bashrc] is truthy

- name: Give interactive bash the aliases and the team group
  blockinfile:
    path: "{{ shell_edit[shell_bashrc] }}"
    marker: "# {mark} provision: interactive shells"
    block: if [ -r {{ shell_settings }}/rc.sh ]; then . {{ shell_settings }}/rc.sh; fi
  when: shell_edit[shell_bashrc] is truthy

- name: Keep .profile loading beside a new .bash_profile
  blockinfile:
    path: "{{ shell_login_file }}"
    create: true
    marker: "# {mark} provision: shared profile"
    block: if [ -r ~/.profile ]; then . ~/.profile; fi
  when: not fresh_login.profile and backups is truthy

- name: Extend the login file that bash reads
  blockinfile:
    path: "{{ shell_edit[shell_login_file] }}"
    create: true
    marker: "# {mark} provision: login shells"
    block: |
      if [ -r {{ shell_settings }}/login.sh ]; then
          . {{ shell_settings }}/login.sh
      {% if backups and conda_prefix %}
      else
          # A machine that shares this file and has not been set up itself.
          case $- in *i*)
              if [ -r {{ shell_conda_script }} ]; then
                  . {{ shell_conda_script }} && conda activate
              fi
          esac
      {% endif %}
      fi
  when: shell_edit[shell_login_file] is truthy

- name: Start login shells in the team group
  blockinfile:
    path: "{{ shell_edit[shell_login_file] }}"
    insertbefore: BOF
    marker: "# {mark} provision: start of login"
    block: if [ -r {{ shell_settings }}/profile.sh ]; then . {{ shell_settings }}/profile.sh; fi
  when: shell_edit[shell_login_file] is truthy

- name: Extend zsh's start-up files
  blockinfile:
    path: "{{ shell_edit[item.0] }}"
    create: true
    marker: "# {mark} provision"
    block: if [ -r {{ shell_settings }}/{{ item.1 }} ]; then . {{ shell_settings }}/{{ item.1 }}; fi
  loop: "{{ shell_zsh_blocks }}"
  loop_control: {label: "{{ item.0 }}"}
  when: [shell_zsh | bool, "shell_edit[item.0] is truthy"]

- name: Give every zsh the umask and variables
  blockinfile:
    path: "{{ item }}"
    insertbefore: BOF
    marker: "# {mark} provision: every shell"
    block: if [ -r {{ shell_settings }}/env.sh ]; then . {{ shell_settings }}/env.sh; fi
  loop: "{{ shell_zshenv_files | map('extract', shell_edit) | select | list }}"
  when: shell_zsh | bool

- name: Give every tcsh or fish the umask and variables
  blockinfile:
    path: "{{ shell_edit.get(shell_other.file, shell_other.file) }}"
    create: true
    insertbefore: BOF
    marker: "# {mark} provision: every shell"
    block: "{{ shell_other.line | replace('PATH', shell_settings ~ '/' ~ shell_other.settings) }}"
  when: shell_other is truthy and shell_edit.get(shell_other.file, true) is truthy

- name: Show what to add to files that belong to someone else
  debug:
    msg: >-
      {{ item.0 }} can't be changed by this account, and reads no personal file. If the check at the end finds settings
      missing, have its owner add this line, above any that returns for non-interactive shells:
      if [ -r {{ shell_settings }}/{{ item.1 }} ]; then . {{ shell_settings }}/{{ item.1 }}; fi
  loop: "{{ shell_blocks }}"
  loop_control: {label: "{{ item.0 }}"}
  when: not shell_edit[item.0]

# With the team's umask and group, a token that is saved later would be open to the team.
- name: Keep Hugging Face tokens private
  file: {path: "{{ item }}", state: directory, mode: go-rwx}
  loop: "{{ fresh_login.token_folders }}"
  when: team_group is truthy and fresh_login.variables | select('match', 'HF_') | list != []

- name: Say that the login shell is only partly supported
  debug:
    msg: >-
      This account logs in with {{ shell_name }}, which gets the umask, the variables and the group.
      For the aliases, the functions and conda, run `bash -l`, or change the login shell to bash or zsh.
  when: shell_name in ['csh', 'tcsh', 'fish']
  vars: {provision_former_name: Say that the login shell is not covered}
