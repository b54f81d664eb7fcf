# For someone who leaves the team: removes what onboarding put in their account, hands over their shared files,
# and warns of what would be lost with them. It deletes no personal data. Run it while they are still in the group.
#
#   provision run offboarding.yml -l intern --check --diff
#   provision run offboarding.yml -l intern

- name: Offboarding
  hosts: all
  tasks:
    - import_role: {name: laptop, tasks_from: whose}
      tags: always
    - import_role: {name: leaving, tasks_from: check}
      tags: always

    - import_role: {name: leaving, tasks_from: schedules}
      tags: schedules
    - import_role: {name: leaving, tasks_from: blocks}
      tags: blocks
    - import_role: {name: links, tasks_from: remove}
      tags: links
    - import_role: {name: laptop, tasks_from: remove}
      tags: laptop

    - when: areas_of_team is truthy and leaving_can_share
      tags: perms
      block:
        - import_role: {name: areas}
        - import_role: {name: perm_sync}

    - import_role: {name: leaving, tasks_from: warnings}
      tags: warnings
