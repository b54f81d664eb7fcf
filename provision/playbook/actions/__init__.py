"""One file per action that runs on the controller, named as playbooks name it."""
