- name: See where the shared paths lead
  path_facts: {paths: "{{ [same_paths] | flatten }}"}
