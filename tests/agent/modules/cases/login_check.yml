has nothing to say of settings that arrive:
  task: {variables: {HOME: "~"}}
  skips: true
  result: {faults: [], notes: []}
names a variable that only a terminal gets:
  before: {.profile: "export PROD=/team\n"}
  task: {variables: {PROD: /team}}
  skips: true
  result:
    faults:
      - >-
        `ssh HOST COMMAND` doesn't get $PROD; look for a start-up line that returns or exits before provision's
        blocks, or that undoes them
refuses a baseline that is none:
  task: {before: rubbish}
  error: not the `fresh_login.baseline`
