# Whether a real folder at the env's path may be moved aside, to make way for the link. Jobs that run from it break.
env_replace_folder: false
