links_team: {prod: "{{ team_work }}", prod-scratch: "{{ team_scratch }}", prod-store: "{{ team_store }}", prod-worksf: "{{ team_flash }}"}
links_personal: {user: "{{ personal_work }}", user-scratch: "{{ personal_scratch }}", user-store: "{{ personal_store }}"}
links_listed: "{{ home_links | combine(extra_home_links) }}"
links_by_name: >-
  {{ (links_team if team_links | bool else {}) | combine(links_personal if personal_links | bool else {}, links_listed) }}
links_wanted: >-
  {{ dict(links_by_name | map('regex_replace', '^', '~/') | zip(links_by_name.values()))
     | dict2items(key_name='path', value_name='to') | selectattr('to') | list }}

# The team folders that this run makes, by every path that will then lead to them, such as ~/prod/code.
links_new_folders: >-
  {{ ([team_work] + links_wanted | selectattr('to', 'eq', team_work) | map(attribute='path') | list)
     | product(team_subfolders_made) | map('join', '/') | map('normpath') | list }}
