links_team: {prod: "{{ team_work }}", prod-scratch: "{{ team_scratch }}", prod-store: "{{ team_store }}", prod-worksf: "{{ team_flash }}"}
links_personal: {user: "{{ personal_work }}", user-scratch: "{{ personal_scratch }}", user-store: "{{ personal_store }}"}
links_by_name: >-
  {{ (links_team if team_links | bool else {}) | combine(links_personal if personal_links | bool else {}, home_links) }}
links_wanted: >-
  {{ dict(links_by_name | map('regex_replace', '^', '~/') | zip(links_by_name.values()))
     | dict2items(key_name='path', value_name='to') | selectattr('to') | list }}
