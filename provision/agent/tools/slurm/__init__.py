"""Slurm's client commands, and what their answers mean."""
