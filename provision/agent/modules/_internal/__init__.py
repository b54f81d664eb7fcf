"""Modules that only provision's commands call. No playbook can name them."""
