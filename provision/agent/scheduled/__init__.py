"""Schedules on the target: installing a job, running it with no controller, and telling how it went."""
