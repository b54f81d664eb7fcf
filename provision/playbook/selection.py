"""Which tasks `--tags`, `--skip-tags` and `--start-at-task` select."""

from __future__ import annotations

import fnmatch
from typing import NamedTuple

from provision.playbook.model import Task

SPECIAL_TAGS = frozenset({"all", "always", "never", "tagged", "untagged"})


class Selection(NamedTuple):
    only: frozenset[str] = frozenset()
    skip: frozenset[str] = frozenset()

    def admits(self, task: Task) -> bool:
        if task.implied and task.action == "meta":
            return True
        tags = task.context.tags or frozenset({"untagged"})
        # `all` and `tagged` never reach a task that is tagged `never`.
        broad = set() if "never" in tags else {"all", "tagged"} if task.context.tags else {"all"}
        if "always" not in tags and not (tags | broad) & (self.only or {"all"}):
            return False
        skipped_broadly = broad - ({"all"} if "always" in tags else set())
        return not (tags | skipped_broadly) & self.skip


def starts_at(wanted: str, task: Task) -> bool:
    return any(name == wanted or fnmatch.fnmatchcase(name, wanted) for name in task.start_names)
