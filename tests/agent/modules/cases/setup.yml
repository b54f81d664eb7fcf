goes by the home that the login has:
  task: {}
  result: {ansible_facts: {ansible_user_dir: $HOME, ansible_env: {SHARED: $SHARED}, ansible_devices: null}}
filters, with or without the prefix:
  task: {filter: [user_d*, ansible_date_time]}
  result: {ansible_facts: {ansible_user_dir: $HOME, ansible_date_time: {tz_offset: "+0000"}, ansible_env: null}}
keeps the minimum without all:
  task: {gather_subset: "!all,!facter"}
  result: {ansible_facts: {ansible_user_dir: $HOME, ansible_memtotal_mb: null}}
gathers one subset:
  task: {gather_subset: ["!all", "!min", user]}
  result: {ansible_facts: {ansible_user_dir: $HOME, ansible_env: null}}
warns of a subset that it lacks:
  task: {gather_subset: [facter]}
  warning: "'facter' facts are not gathered"
refuses a misspelt subset:
  task: {gather_subset: [netwrok]}
  error: "there is no subset 'netwrok'"
reads local facts:
  before:
    facts/a.fact: '{"name": "\u00e9"}'
    facts/b.fact: "[s]\nk = 50%\n"
    facts/c.fact: {text: "#!/bin/sh\necho '[1]'", mode: "755"}
    facts/d.txt: x
  task: {fact_path: ~/facts}
  result: {ansible_facts: {ansible_local: {a: {name: é}, b: {s: {k: 50%}}, c: [1], d: null}}}
warns of a broken local fact:
  before: {facts/a.fact: "{"}
  task: {fact_path: ~/facts}
  warning: neither JSON nor INI
