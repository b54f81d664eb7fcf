"""Turns a run's journal, last record first, into the steps that take it back."""
