team_subfolder_paths: "{{ [team_work] | product(team_subfolders or []) | map('join', '/') | list }}"
team_folder_may_be_made: "{{ is_team_member or not team_group }}"

# With the folders above them: code/tools also makes code.
team_subfolders_made: >-
  {%- set made = [] -%}
  {%- for parts in team_subfolders | map('string') | map('split', '/') if team_folder_may_be_made -%}
  {%-   for end in range(parts | length) %}{% set _ = made.append(parts[:end + 1] | join('/')) %}{% endfor -%}
  {%- endfor -%}
  {{ made }}
