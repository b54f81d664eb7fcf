- name: Make a folder for the shell settings
  file: {path: "{{ item }}", state: directory, mode: go-w}
  loop: [~/.config, "{{ shell_folder | dirname }}", "{{ shell_folder }}"]

- name: Write the shell settings
  template: {src: "{{ item }}.j2", dest: "{{ shell_folder }}/{{ item }}", mode: "0644"}
  loop: [functions.sh, env.sh, rc.sh, login.sh]

- name: Give every bash the umask and variables
  blockinfile:
    path: ~/.bashrc
    create: true
    insertbefore: BOF
    marker: "# {mark} provision: every shell"
    block: |
      # Keep this above any line that returns for non-interactive shells.
      _provision_bashrc=$$
      if [ -r {{ shell_folder }}/env.sh ]; then . {{ shell_folder }}/env.sh; fi

- name: Give interactive bash the aliases and the team group
  blockinfile:
    path: ~/.bashrc
    marker: "# {mark} provision: interactive shells"
    block: if [ -r {{ shell_folder }}/rc.sh ]; then . {{ shell_folder }}/rc.sh; fi

- name: Keep .profile loading beside a new .bash_profile
  blockinfile:
    path: ~/.bash_profile
    create: true
    marker: "# {mark} provision: shared profile"
    block: if [ -r ~/.profile ]; then . ~/.profile; fi
  when: shell_login_found == [] and backups is truthy

- name: Extend the login file that bash reads
  blockinfile:
    path: "{{ shell_login_file }}"
    create: true
    marker: "# {mark} provision: login shells"
    block: |
      if [ -r {{ shell_folder }}/login.sh ]; then
          . {{ shell_folder }}/login.sh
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

- name: Extend zsh's start-up files
  blockinfile:
    path: "{{ item.0 }}"
    create: true
    marker: "# {mark} provision"
    block: if [ -r {{ shell_folder }}/{{ item.1 }} ]; then . {{ shell_folder }}/{{ item.1 }}; fi
  # A $ZDOTDIR may be set by ~/.zshenv, or before it.
  loop: >-
    {{ [['~/.zshenv', 'env.sh'], [shell_zsh_folder ~ '/.zshenv', 'env.sh'],
        [shell_zsh_folder ~ '/.zshrc', 'rc.sh'], [shell_zsh_folder ~ '/.zlogin', 'login.sh']] | unique | list }}
  loop_control: {label: "{{ item.0 }}"}
  when: shell_zsh | bool

- name: Say that the login shell is not covered
  debug:
    msg: >-
      This account logs in with {{ shell_name }}, which doesn't read these settings.
      Run `bash -l` to get them, or change the login shell to bash or zsh.
  when: shell_name in ['csh', 'tcsh', 'fish']
