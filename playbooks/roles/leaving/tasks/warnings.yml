- name: Look for work that is not pushed
  git_unpushed:
    path: "{{ [private_folders] | flatten + areas_of_team }}"
    depth: "{{ offboarding_depth }}"

- name: Look for shared envs that need private folders
  env_imports:
    path: "{{ areas_of_team }}"
    private: "{{ private_folders }}"
    depth: "{{ offboarding_depth }}"
  when: areas_of_team is truthy and leaving_can_share

- name: Fail if the shared files could not be handed over
  fail:
    msg: >-
      This account is no longer in the group {{ team_group }}, so the team was not given access to its shared files and no
      env was checked. Ask the site to add it again and rerun this, or to change the files' owner.
  when: areas_of_team is truthy and not leaving_can_share
  vars: {provision_former_name: Refuse to call it done without the handover}
