# Sets up an account: shell start-up, the team's variables and links, shared storage, keys, git, tmux and conda.
# Variables switch each part on; `provision doc ROLE` lists those of a role.
#
#   provision run onboarding.yml -l new_user --check --diff
#   provision run onboarding.yml -l new_user
#   provision undo -l new_user

- name: Check who the run is for
  hosts: all
  gather_facts: false
  tasks:
    - import_role: {name: laptop, tasks_from: whose}
      when: laptop_is_wanted
      tags: laptop

- name: Onboarding
  hosts: all
  roles:
    - {role: preflight, tags: always}
    - {role: login_before, tags: shell}
    # The first change, since a full home has no room for the others until this is done.
    - {role: conda_home, tags: conda_home, when: move_conda | bool, provision_prune: false}
    # Before backups: machines whose .profile was the same then still have the same, and their copies merge.
    - {role: shell, tags: shell}
    - {role: team_folder, tags: team_folder, provision_prune: false}  # before the links, which may lead to its folders
    - {role: links, tags: links}
    - {role: cargo, tags: cargo, when: cargo | bool}
    - {role: pdshrc, tags: pdshrc, when: pdshrc | bool}
    - {role: tmux, tags: tmux, when: tmux | bool}
    - {role: keys, tags: keys, when: authorized_keys is truthy}
    # Like the shell's blocks, first in this machine's own copy; and then in the shared one.
    - {role: git, tags: git, when: backups is truthy and '.gitconfig' in backups_local}
    # Never pruned, since moved files are reached through its links, and other machines use its folders.
    - {role: backups, tags: backups, when: backups is truthy, backups_compared_later: true, provision_prune: false}
    - {role: git, tags: git}
    - {role: same_paths, tags: same_paths, when: same_paths is truthy}
    - {role: nightly, tags: nightly, when: nightly_at is truthy}
    # Commands come last, since a preview is uncertain after one.
    - {role: node_key, tags: node_key, when: node_key | bool}
    - {role: conda, tags: conda, umask: "0022"}  # shells run what it holds, so the team may not write it
    - {role: default_project, tags: default_project, when: default_project_command is truthy}
    - {role: login_check, tags: shell}

# A separate play, because machines that compare their results must wait for each other.
- name: Compare machines and set up the laptop
  hosts: all
  gather_facts: false
  tasks:
    - import_role: {name: same_paths, tasks_from: compare}
      tags: same_paths
    - import_role: {name: laptop}
      when: laptop_is_wanted
      tags: laptop
    - import_role: {name: backups, tasks_from: compare}
      when: backups is truthy
      tags: backups
