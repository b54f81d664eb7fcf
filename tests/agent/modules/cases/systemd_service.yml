# ../scenarios has the cases that need a manager.
changes nothing without a manager:
  task: {name: no-such-unit, scope: user, state: started}
  error: systemctl
refuses a pattern:
  task: {name: "a*", state: stopped}
  error: expected one unit
