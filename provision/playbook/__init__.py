"""Playbooks and roles, read into plays and tasks and checked before any target is touched."""
