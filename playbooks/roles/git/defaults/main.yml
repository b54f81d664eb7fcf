git_settings: {}
