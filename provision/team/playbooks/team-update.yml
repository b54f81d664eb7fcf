# A member's job looks for releases and drift before its first task, and that is all that this one is for.

- name: Look for new releases
  hosts: all
  gather_facts: false
  tasks:
    - ping:
