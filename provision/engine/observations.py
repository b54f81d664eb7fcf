"""Tells whether a condition or loop depends on what the run has found, or only on the playbook and inventory.

A task that is skipped because of what was found may be skipped because its work is done, so that must not be pruned.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# These depend on how the run was started, or on how other targets fared.
ABOUT_THE_RUN = frozenset(
    {"ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "play_hosts"}
    | {"ansible_limit", "ansible_run_tags", "ansible_skip_tags"}
)


class Reads:
    """What templates have read since `clear`."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.has_looked_outside = False  # with a lookup, a test of a path, or hostvars

    def clear(self) -> None:
        self.names.clear()
        self.has_looked_outside = False

    def has_results(self, found: set[str], facts: Mapping[str, Any], with_system_facts: bool) -> bool:
        """`found` names the variables that hold tasks' results. System facts are those that `setup` gathers."""
        read_facts = (name for name in self.names if name in facts)
        if not (found.isdisjoint(self.names) and ABOUT_THE_RUN.isdisjoint(self.names)):
            return True
        return any(
            with_system_facts or name == "ansible_local" or not name.startswith("ansible_") for name in read_facts
        )


class WatchedMagic(dict[str, Any]):
    """The magic variables come before the layer that notes what is read, so they note it themselves."""

    def __init__(self, variables: Mapping[str, Any], reads: Reads) -> None:
        super().__init__(variables)
        self._reads = reads

    def __getitem__(self, name: str) -> Any:
        self._reads.names.add(name)
        return super().__getitem__(name)
