"""What the engine does for actions that need more than variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from provision.engine.events import Activity, RunNotice
from provision.engine.host_state import HostPlayState
from provision.playbook.action import Host


class ActionHost(Host):
    def __init__(self, host_state: HostPlayState) -> None:
        self._host_state, self._pool = host_state, host_state.pool

    def ask(self, prompt: str, echo: bool) -> str | None:
        if self._pool.ask is None:
            self._pool.emit(RunNotice(f"there is no terminal, so this was not asked: {prompt.rstrip(': ')}"))
        return self._pool.asked(prompt, echo)

    def sleep(self, seconds: float, why: str) -> None:
        self._pool.emit(Activity(self._host_state.name, f"pausing for {seconds:g} s", why))
        self._pool.checkpoint(seconds)

    def join(self, name: str, groups: Sequence[str], variables: Mapping[str, Any]) -> bool:
        changed = self._pool.inventory.join(name, groups, variables)
        self._host_state.variables.refresh()
        return changed
