needs a unit to start:
  task: {daemon_reload: true, state: started}
  error: "'state' needs the unit's name"
