"""Publishing a release for a team, and running one in a member's account."""
