# Whether one run may offboard several people. Otherwise a forgotten -l would offboard the whole team.
offboarding_several: false

# The folders that go away with the user. Shared envs must not depend on them. Their clones are checked for unpushed work.
private_folders: >-
  {{ ['~', personal_work, personal_scratch, personal_store, backups | default(''), backups_projects | default('')]
     | select | list }}

# How many levels deep to look for clones and envs.
offboarding_depth: 4

# As for onboarding.
team_group: ""
team_work: ""
team_scratch: ""
team_store: ""
team_flash: ""
personal_work: ""
personal_scratch: ""
personal_store: ""
