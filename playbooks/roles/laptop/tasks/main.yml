# For a playbook that has not asked at its start, as onboarding.yml does.
- import_tasks: whose.yml
  when: run_is_for_one_person is undefined

# When a lead runs this for students, the lead's key, code and ssh config must not be used.
- name: Say why the laptop tasks are skipped
  debug:
    msg: >-
      The laptop's key, ssh config and code were left out, since {{ laptop_obstacle }}.
      For those, run this on your own laptop with --me.
  when: laptop_obstacle is truthy
  vars: {provision_former_name: Say that the laptop is left out}

- when: laptop_obstacle is falsy
  block:
    - name: Check the laptop
      assert:
        that: not problems
        fail_msg: "{{ problems }}"
        quiet: true
      vars:
        problems: "{{ lookup('template', 'laptop_problems.j2') | trim }}"

    - name: Let the laptop's key log in
      authorized_key:
        user: "{{ ansible_user_id }}"
        key: "{{ lookup('file', laptop_public_key) }}"
      when: laptop_key is truthy

    - when: laptop_ssh_alias is truthy
      delegate_to: "{{ laptop_editor }}"
      become: false
      block:
        - name: Make the laptop's ssh folder
          file: {path: "{{ laptop_home }}/.ssh", state: directory, mode: go-w}
          umask: "0077"

        - name: Add the host to the laptop's ssh config
          blockinfile:
            path: "{{ laptop_home }}/.ssh/config"
            create: true
            mode: go-w
            insertbefore: BOF
            marker: "{{ laptop_marker }}"
            block: "{{ lookup('template', 'ssh_config.j2') }}"

    - name: Copy the code from the laptop
      synchronize:
        src: "{{ laptop_code_path | regex_replace('/+$', '') }}/"
        dest: "{{ laptop_code_to }}"
        # The laptop's groups and modes mean nothing in a team's folder.
        perms: false
        owner: false
        group: false
        rsync_opts: "{{ ['--update'] + ['--exclude='] | product([laptop_code_exclude] | flatten) | map('join') | list }}"
      when: laptop_code is truthy
