"""The versions that prod-env.yml builds: their baselines, the lock, and drift."""
