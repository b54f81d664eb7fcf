team_subfolders: []
