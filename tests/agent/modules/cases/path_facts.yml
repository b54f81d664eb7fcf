follows every link, and gives null for what is missing:
  before: {$FAR/projects/: {}, Backups: {link: $FAR}, dangling: {link: nowhere}}
  task: {paths: [~/Backups/projects, ~/dangling, ~/none]}
  result: {ansible_facts: {real_paths: {~/Backups/projects: $FAR/projects, ~/dangling: null, ~/none: null}}}
refuses an unset variable:
  task: {paths: [$UNSET/x]}
  error: $UNSET is not set
