# `provision doc perms` describes each. The group is team_group; without one, only modes are synced.
perms_dir_mode: g+rwxs
perms_file_mode: g+rw
perms_exclude: []
perms_hardlinks: inside

# The most entries per second that a walk handles, to spare the metadata server. 0 sets no limit.
walk_max_rate: 0
