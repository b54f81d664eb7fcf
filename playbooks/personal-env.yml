# Builds a personal env: a mirror of `prod_env` with the changes in `personal_env`, or, with `mirror: false` and
# no `conda`, a venv on top of a site's stack. docs/reference/environments-building.md lists the keys.
#
#   provision run personal-env.yml --me
#   provision run personal-env.yml --me -e '{personal_env: {pip: [ipdb]}}'

- name: Personal environment
  hosts: all
  gather_facts: false
  vars:
    provision_prune: false  # earlier envs stay usable
    env_is_shared: false
    env_own: "{{ personal_env | default({}) }}"
    env_mirrored: >-
      {{ prod_env | default({}) | dict2items | rejectattr('key', 'in', ['path', 'start', 'owner', 'pack', 'on_findings']) | items2dict
         if env_own.mirror | default(true) else {} }}
    env_given: "{{ env_mirrored | combine(env_own, recursive=true, list_merge='append_rp') }}"
    env_usual:
      path: "{{ personal_work | default('~', true) }}/envs/{{ env_given.name | default('personal') }}"
      start: "{{ personal_work | default('~', true) }}/start-{{ env_given.name | default('personal') }}"
  tasks:
    - name: Say that there is nothing to build
      debug: {msg: There is neither a prod_env to mirror nor a personal_env here.}
      when: env_given == {}

    - when: env_given != {}
      block:
        - import_role: {name: env_plan}
        - import_role: {name: env_base}
        - import_role: {name: env_clones}
        - import_role: {name: env_publish}
