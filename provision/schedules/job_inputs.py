"""Notes what a member's job is rendered from, so that the job can tell whether a later release changes its settings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from provision.agent.team.manifest import JobInputs, Manifest
from provision.engine.runner import PlannedPlay
from provision.inventory.model import Inventory
from provision.source.project import current_project

# These say how to log in, which a job never does.
_FOR_LOGINS = ("ansible_", "provision_logins", "provision_jump")


class _WatchedVariables(dict[str, Any]):
    """A scope asks every layer whether it has a name, so this also sees the names that only a later release sets."""

    names: set[str]

    def __contains__(self, name: object) -> bool:
        self.names.add(str(name))
        return super().__contains__(name)


class WatchedInventory(Inventory):
    def __init__(self, inventory: Inventory) -> None:
        vars(self).update(vars(inventory))
        self.names: set[str] = set()

    def variables(self, name: str, playbook_dir: Path | None = None) -> dict[str, Any]:
        watched = _WatchedVariables(super().variables(name, playbook_dir))
        watched.names = self.names
        return watched


def rendered_from(
    release: Manifest, target: str, playbook: Path, planned: Sequence[PlannedPlay], names: Iterable[str]
) -> dict[str, Any]:
    # The project's own playbooks and roles may read any of its files. Shipped ones matter only if it overrides them.
    roles = {role for entry in planned for task in entry.review.tasks for role in task.context.roles}
    root = current_project().root.absolute()
    is_own = any(path.is_relative_to(root) for path in (playbook, *(role.path for role in roles)))
    overriding = [playbook.name, *(f"roles/{role.name}/" for role in roles)]
    paths = [""] if is_own else sorted({f"{folder}{path}" for path in overriding for folder in ("", "playbooks/")})
    variables = {name for name in names if not name.startswith(_FOR_LOGINS)} | set(release.extra_vars)
    inputs = JobInputs(sorted(variables), paths)
    return {**inputs._asdict(), "digest": release.digest_of(target, inputs)}
