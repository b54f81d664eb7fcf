- name: Make a folder for conda's packages
  file: {path: "{{ conda_home }}", state: directory}
  when: not found['~/.conda'].exists and not conda_home_is_elsewhere

- name: Move ~/.conda off the home
  adopt: {path: ~/.conda, to: "{{ conda_home }}", conflict_advice: "Merge them, or set conda_home to another folder"}
  when: not conda_home_is_elsewhere

- name: Say that ~/.conda stays where it is
  debug:
    msg: >-
      ~/.conda already links to {{ conda_home_entry.lnk_target }}, and was not changed. If other people use that folder too,
      remove the link and run this again, to get {{ conda_home }} to yourself.
  when: conda_home_is_elsewhere
