disk_report_depth: 1
walk_max_rate: 0
