"""The controller's side of `provision env`. The work itself is done on the target, by provision/agent/envs."""
