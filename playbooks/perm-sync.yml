# Gives everything that you own in the team's areas the team's group and group access, and counts what others must fix.
#
#   provision run perm-sync.yml --me --check
#   provision run perm-sync.yml --me -e folder=/work/team/datasets/new

- name: Permission sync
  hosts: all
  gather_facts: false
  roles: [areas, perm_sync]
