# ~/prod, ~/prod-scratch, ~/prod-store and ~/prod-worksf, for each of the team's areas that is set.
team_links: false

# ~/user, ~/user-scratch and ~/user-store, for each of the personal areas that is set.
personal_links: true

# More links in the home, as {name: destination}.
home_links: {}
