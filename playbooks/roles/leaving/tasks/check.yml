- name: Check who is leaving
  assert:
    that: run_is_for_one_person or offboarding_several | bool
    fail_msg: This would offboard several people. Name one with -l or --me, or add -e offboarding_several=true.
    quiet: true
