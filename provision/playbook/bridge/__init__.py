"""Runs the modules that we lack: a project's `library/`, and those of the user's own Ansible."""
