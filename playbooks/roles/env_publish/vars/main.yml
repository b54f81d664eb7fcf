# The same caches as onboarding gives every shell, for jobs and for people who haven't been onboarded.
env_team_folders: >-
  {{ team_folders | default((lookup('file', role_path ~ '/../shell/defaults/main.yml') | from_yaml).team_folders) }}
