is setup by another name:
  task: {filter: ansible_system, parallel: true}
  result: {ansible_facts: {ansible_system: Linux}}
