"""The steps behind perms, git_gc and disk_usage."""
