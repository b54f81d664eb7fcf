"""Ansible's tests, as in `result is failed`. Jinja's own apply wherever this has none of the name."""

from provision.templating.catalog import Catalog

TESTS = Catalog(
    __name__,
    paths="abs directory exists file is_abs is_dir is_file is_link is_mount is_same_file link link_exists mount "
    "same_file vaulted_file",
    results="change changed failed failure finished reachable skip skipped started succeeded success successful "
    "timedout unreachable",
    text="match regex search uri url urn",
    values="all any contains falsy isnan issubset issuperset nan subset superset truthy vault_encrypted",
    versions="version version_compare",
)
