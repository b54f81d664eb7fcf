"""Filters and tests from the user's own Ansible. They run in its Python, so our process never imports it."""
