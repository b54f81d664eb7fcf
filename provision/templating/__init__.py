"""Jinja as playbooks use it: native values, lazy variables, and only what the operator wrote is a template."""
