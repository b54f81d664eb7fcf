backups: ""
backups_storage: ""
backups_must_be_mounted: true
backups_projects: ""
backups_histories: [.bash_history, .python_history]
backups_settings: [.profile, .vimrc, .condarc, .gitconfig]
backups_folders: [.conda, tmp]
backups_on_conflict: fail
backups_list: .mydesktopln
