"""Runs a module that was written for Ansible."""
