# What the upkeep playbooks work on.

# The folders that the team shares. By default, those of team_work, team_scratch, team_store and team_flash that are set.
team_areas: "{{ [team_work | default(''), team_scratch | default(''), team_store | default(''), team_flash | default('')] | select | list }}"

# Where git_gc looks for clones. By default, the first team area.
clone_folders: "{{ areas_of_team[:1] }}"

# Folders with a limit, which the disk report also measures: [{path: $TEAM_WORK, max_bytes: 5T, max_inodes: 500K}]
disk_limits: []

# Indexes for `locate` to rebuild: [{path: $TEAM_WORK, index: $TEAM_WORK/lib/mlocate/work.db}]
# One member's job is enough. An index shows its readers the names that this member can see.
updatedb: []

# For one run, work on this folder alone: -e folder=/work/team/datasets/new
folder: ""
