# Folders to make in team_work, open to the team, such as [datasets, checkpoints]. Those that exist stay as they are.
team_subfolders: []
