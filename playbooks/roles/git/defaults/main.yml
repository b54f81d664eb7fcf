# The account's global git settings, as {name: value}, such as {user.name: New User, pull.ff: only}.
git_settings: {}
