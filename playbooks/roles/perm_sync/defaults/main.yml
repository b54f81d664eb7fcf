perms_dir_mode: g+rwxs
perms_file_mode: g+rw
perms_exclude: []
perms_hardlinks: inside
walk_max_rate: 0
walk_wait: 60
own_walk_days: 90
