# The sandbox's machines are folders on one, so their homes can't have the same path.
same_paths: >-
  {{ ([] if provision_sandbox is defined else ['~']) + [backups] + (['~/projects'] if backups_projects else [])
     if backups else [] }}
