# How many levels of subfolders to list.
disk_report_depth: 1

# The most entries per second that a walk handles, to spare the metadata server. 0 sets no limit.
walk_max_rate: 0
