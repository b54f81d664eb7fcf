"""The record of what playbooks have made, and the removal of what they no longer ask for."""
