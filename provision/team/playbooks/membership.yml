# Follows the team's playbook in a member's account. membership_play.py sets its variables.

- name: Membership
  hosts: all
  gather_facts: false
  vars: {provision_prune: false}
  tasks:
    - name: Make a folder for the team's copy of provision
      file: {path: "{{ member_applied_file | dirname }}", state: directory, mode: "0700"}

    - block:
        - name: Have logins find provision, and tell of new releases
          blockinfile:
            path: "{{ item.key }}"
            create: true
            insertbefore: BOF  # the file may end by starting another shell
            marker: "# {mark} provision: team"
            block: "{{ item.value }}"
          loop: "{{ member_login_blocks | dict2items }}"
          loop_control: {label: "{{ item.key }}"}
      rescue:
        - name: Say that logins can't tell of new releases
          debug:
            msg: Logins won't tell you of new releases, so run ~/.local/bin/provision update from time to time.

    # Every job in a member's account looks for releases first, so this one is needed only if there is no other.
    - block:
        - name: Look for new releases each night
          schedule:
            name: team-update
            playbook: team-update.yml
            at: "02:00"
            via: "{{ omit if member_follows else 'cron' }}"
            state: "{{ 'absent' if member_jobs else 'present' }}"
          umask: "0077"
      rescue:
        - name: Say that no job can follow the releases
          fail: {msg: "--follow needs cron or Slurm; run: provision update --no-follow"}
          when: member_follows
        - name: Say that no job can look for releases
          debug:
            msg: Without cron, logins won't tell you of new releases, so run provision update from time to time.

    - name: Note the release that this account has
      copy: {dest: "{{ member_applied_file }}", content: "{{ member_applied }}", mode: "0600"}
