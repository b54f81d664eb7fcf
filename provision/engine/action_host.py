"""What the engine does for actions that need more than variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from provision.engine.events import Activity, Notice
from provision.engine.host_state import Stage
from provision.errors import Interrupted
from provision.playbook.action import Host


class StageHost(Host):
    def __init__(self, stage: Stage) -> None:
        self._stage, self._fleet = stage, stage.fleet

    def ask(self, prompt: str, echo: bool) -> str | None:
        if self._fleet.ask is None:
            self._fleet.emit(Notice(f"there is no terminal, so this was not asked: {prompt.rstrip(': ')}"))
        return self._fleet.asked(prompt, echo)

    def sleep(self, seconds: float, why: str) -> None:
        self._fleet.emit(Activity(self._stage.name, f"pausing for {seconds:g} s", why))
        if self._fleet.interrupted.wait(seconds):
            raise Interrupted()

    def join(self, name: str, groups: Sequence[str], variables: Mapping[str, Any]) -> bool:
        changed = self._fleet.inventory.join(name, groups, variables)
        self._stage.variables.refresh()
        return changed
