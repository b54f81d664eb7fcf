offboarding_several: false
private_folders: >-
  {{ ['~', personal_work, personal_scratch, personal_store, backups | default(''), backups_projects | default('')]
     | select | list }}
offboarding_depth: 4
