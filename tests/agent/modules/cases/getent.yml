gives a row as a fact:
  task: {database: group, key: "0", split: ":0:"}
  result: {ansible_facts: {getent_group: {"root:x": [""]}}}
takes a key as text, not as an option:
  task: {database: passwd, key: --help}
  error: could not be found
names an unknown database:
  task: {database: nothing}
  error: database unknown
