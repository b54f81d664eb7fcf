# The site, as the other roles see it. Leave out what yours doesn't have.
# A $VAR in these needs `login_env: true` on the cluster.

# The team's Unix group. It must exist; the account need not be a member yet.
team_group: ""

# The team's storage. Each one that is set must exist.
team_work: ""
team_scratch: ""
team_store: ""
team_flash: ""

# The account's own storage outside its home. Each one that is set must exist.
personal_work: ""
personal_scratch: ""
personal_store: ""
