- name: Schedule the nightly upkeep
  schedule:
    playbook: nightly.yml
    at: "{{ nightly_at }}"
    via: "{{ nightly_via | default(omit, true) }}"
  # The job keeps the umask with which it was added, and this login began before onboarding set one.
  umask: "{{ provision_umask | default(shell_umask) | default(omit, true) }}"
