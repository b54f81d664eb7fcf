# The site's command that makes the team the account's default project, such as `idrproj -d team`. Empty: none.
# It runs once, and again when this text changes. With team_group, it waits until the account is a member.
default_project_command: ""
