# For machines that each have their own home: the folder that they all share, such as ~/Backups. Empty: none.
backups: ""

# Where `backups` is a link to make, the shared folder that it links to. It must exist.
backups_storage: ""

# Whether to refuse a `backups` that is a plain folder on the home's filesystem, as an unmounted one is.
backups_must_be_mounted: true

# What `projects` links to, such as /zdata/users/$USER/projects. Its parent must exist. Empty: no such link.
backups_projects: ""

# Files that move there. These always differ between machines, so the shared copy stays and the other is set aside.
backups_histories: [.bash_history, .python_history]

# More files that move there, and folders that move or are made there.
backups_settings: [.profile, .vimrc, .condarc, .gitconfig]
backups_folders: [.conda, tmp]

# If one of those differs from the shared copy: fail, keep_shared or keep_local. No copy is ever lost.
backups_on_conflict: fail

# The file there that lists the names, for a site that links them at login.
backups_list: .mydesktopln
