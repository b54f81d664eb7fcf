"""Simulated clusters in a folder, reached by real SSH, for trying playbooks without touching an account."""
