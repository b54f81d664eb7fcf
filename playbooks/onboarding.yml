# Sets up an account: shell start-up, the team's variables and links, and shared storage.
# Variables switch each part on; each role's defaults/main.yml lists its own.
#
#   provision run onboarding.yml -l new_user --check --diff
#   provision run onboarding.yml -l new_user
#   provision undo -l new_user

- name: Onboarding
  hosts: all
  roles:
    - {role: preflight, tags: always}
    # Before backups: machines whose .profile was the same then still have the same, and their copies merge.
    - {role: shell, tags: shell}
    - {role: links, tags: links}
    - {role: conda_home, tags: conda_home, when: move_conda | bool}
    - {role: cargo, tags: cargo, when: cargo | bool}
    - {role: pdshrc, tags: pdshrc, when: pdshrc | bool}
    - {role: backups, tags: backups, when: backups is truthy}
    - {role: default_project, tags: default_project, when: default_project_command is truthy}

# A play of its own, since machines that look at each other have to wait for each other.
- name: Compare machines
  hosts: all
  gather_facts: false
  tasks:
    - name: Report paths that differ between machines
      debug:
        msg: >-
          A job starts in the folder that it was submitted from, so these paths should be the same on every machine:
          {{ shared_paths.paths | join(', ') }} here, but
          {% for other in differing %}{{ other.paths | join(', ') }} on {{ other.target }}{{ '.' if loop.last else '; ' }}{% endfor %}
      vars:
        differing: >-
          {{ ansible_play_hosts | map('extract', hostvars) | selectattr('shared_paths', 'defined')
             | map(attribute='shared_paths') | selectattr('account', '==', shared_paths.account)
             | rejectattr('paths', '==', shared_paths.paths) | list }}
      when: shared_paths is defined and differing | length > 0
      tags: backups
