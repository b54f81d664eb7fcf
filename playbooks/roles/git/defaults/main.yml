# The account's global git settings, as {name: value}, such as {user.name: New User, pull.ff: only}.
# A setting that has several values, such as safe.directory, takes one or a list, and keeps those that it has.
git_settings: {}
