# A team of four on a stand-in cluster, for the walk through releases in the manual's page on teams.
# To try it: cp inventory/examples/team.yml inventory/sandbox.yml

clusters:
  alpha:
    sandbox: {site: supercomputer}
    login: alpha1
    login_env: true
    maintainers: [lead]               # whose releases members accept
    vars:
      team_group: $TEAM_GROUP
      team_work: $TEAM_WORK           # releases go to .provision in here
      nightly_at: "03:00"
      home_links:
        team: $TEAM_WORK
        old-data: $TEAM_STORE
      shell_aliases:
        jobs: squeue --me

users:
  lead: {accounts: [alpha]}
  postdoc: {accounts: [alpha]}
  student: {accounts: [alpha]}
  intern: {accounts: [alpha]}
