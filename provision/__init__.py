"""Ansible-style playbooks for people without root on shared clusters."""

__version__ = "0.1.0"
