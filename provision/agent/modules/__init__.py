"""One file per module, named as playbooks name it, with one Module class defined in it."""
