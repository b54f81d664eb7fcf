# Adding one takes an engine and a cron daemon: tests/schedules/test_cron_schedules.py holds that to the five laws.
removing what isn't there changes nothing:
  task: {name: nightly, state: absent}
  result: {name: nightly}
is named after its playbook:
  task: {playbook: jobs/tidy.yml, state: absent}
  result: {name: tidy}
refuses a name that is a path:
  task: {name: ../runs, state: absent}
  error: a schedule's name is up to 64
refuses a time that no day has:
  task: {playbook: nightly.yml, at: "24:00"}
  error: expected a time of day
needs a time:
  task: {playbook: nightly.yml}
  error: 'missing required arguments: at'
