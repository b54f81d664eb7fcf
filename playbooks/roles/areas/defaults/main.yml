team_areas: "{{ [team_work | default(''), team_scratch | default(''), team_store | default(''), team_flash | default('')] | select | list }}"
clone_folders: "{{ areas_of_team[:1] }}"
disk_limits: []
updatedb: []
folder: ""
share_walks: true
