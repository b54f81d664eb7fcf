# Shows bytes and inodes in the team's areas, by folder and by owner. Over one of disk_limits, the exit code is 3.
#
#   provision run disk-report.yml --me
#   provision run disk-report.yml --me -e folder=/work/team/datasets -e disk_report_depth=2

- name: Disk report
  hosts: all
  gather_facts: false
  roles: [areas, disk_report]
