# Builds the team's shared env from the description in `prod_env`; docs/reference/environments-building.md lists its keys.
# Each version is built at a prefix of its own. The shared name moves to it only once its checks pass.
#
#   provision run prod-env.yml -l lead --check
#   provision run prod-env.yml -l lead
#   provision run prod-env.yml -l lead -e env_upgrade=numpy,pandas      # or all; other versions are kept
#   provision undo -l lead            # the shared name goes back to the version before

- name: Production environment
  hosts: all
  gather_facts: false
  umask: "{{ prod_env_umask | default('0007') }}"
  vars:
    provision_prune: false  # earlier envs stay usable
  tasks:
    - name: Say who builds it
      debug:
        msg: "{{ 'Only ' ~ prod_env.owner ~ ' builds it.' if prod_env is defined else 'There is no prod_env here.' }}"
      when: prod_env is undefined or prod_env.owner | default('all') not in ['all'] + group_names

    - when: prod_env is defined and prod_env.owner | default('all') in ['all'] + group_names
      block:
        - import_role: {name: env_plan}
        - import_role: {name: env_base}
        - import_role: {name: env_clones}
        - import_role: {name: env_publish}
