- when: default_project_is_due
  block:
    - name: Remove the record of the earlier default project
      file: {path: "{{ default_project_record }}", state: absent}
      when: default_project_recorded.stat.exists
      vars: {provision_former_name: Forget the earlier default project}

    # With `creates`, a preview counts the command as a change.
    - name: Set the default project
      command: {cmd: "{{ default_project_command }}", creates: "{{ default_project_record }}"}

    - name: Remember the default project
      lineinfile:
        path: "{{ default_project_record }}"
        line: "{{ default_project_command | trim }}"
        create: true
        mode: "0644"

    - name: Say that a new login is needed
      debug:
        msg: The default project takes effect at the next login. Log out, and in again.
      vars: {provision_former_name: Say that it takes a new login}
