# Packs your git clones under clone_folders, to free inodes and disk space.
#
#   provision run git-gc.yml --me
#   provision run git-gc.yml --me -e folder=~/src

- name: Git gc
  hosts: all
  gather_facts: false
  roles: [areas, git_gc]
