team_links: false
personal_links: true
home_links: {}
extra_home_links: {}
