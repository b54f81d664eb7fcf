"""The magic variables that are the same on every target, and so are known while a playbook is read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from provision.engine.options import Options
from provision.inventory.model import Inventory
from provision.source.project import current_project

# The release whose behaviour we follow, for playbooks that ask.
_ANSIBLE_VERSION = {"full": "2.19.0", "string": "2.19.0", "major": 2, "minor": 19, "revision": 0}


def variables_of_run(options: Options) -> dict[str, Any]:
    return {
        "ansible_check_mode": options.check,
        "ansible_diff_mode": options.diff,
        "ansible_verbosity": options.verbosity,
        "ansible_forks": options.forks,
        "ansible_run_tags": sorted(options.selection.only) or ["all"],
        "ansible_skip_tags": sorted(options.selection.skip),
        "ansible_version": _ANSIBLE_VERSION,
        "ansible_playbook_python": sys.executable,
        "ansible_config_file": current_project().settings.get("CONFIG_FILE"),
        "ansible_inventory_sources": current_project().settings.get("DEFAULT_HOST_LIST", []),
        **({"ansible_limit": options.limit} if options.limit else {}),
    }


class EarlyMagic(Mapping[str, Any]):
    """Those, and `groups`, for which the inventory is opened only if the playbook asks."""

    def __init__(self, options: Options, inventory: Callable[[], Inventory]) -> None:
        self._of_run, self._inventory = variables_of_run(options), inventory

    def __getitem__(self, name: str) -> Any:
        return self._inventory().groups if name == "groups" else self._of_run[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._of_run, "groups"])

    def __len__(self) -> int:
        return len(self._of_run) + 1
