"""What the engine does for actions that need more than variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from provision.agent.failure import Failure
from provision.agent.protocol import Operation
from provision.engine.events import Activity, RunNotice
from provision.engine.host_state import HostPlayState
from provision.errors import AgentError, LoginRefused, Unreachable
from provision.playbook.action import Host
from provision.playbook.model import Task
from provision.templating.scope import Scope


class ActionHost(Host):
    def __init__(self, host_state: HostPlayState, task: Task) -> None:
        self._host_state, self._pool, self._task = host_state, host_state.pool, task

    def ask(self, prompt: str, echo: bool) -> str | None:
        if self._pool.ask is None:
            self._pool.emit(RunNotice(f"there is no terminal, so this was not asked: {prompt.rstrip(': ')}"))
        self._pool.emit(Activity(self._host_state.name, "waiting for an answer", is_pause=True))
        return self._pool.asked(prompt, echo)

    def sleep(self, seconds: float, why: str) -> None:
        self._pool.emit(Activity(self._host_state.name, f"pausing for {seconds:g} s", why, is_pause=True))
        self._pool.checkpoint(seconds)

    def try_login(self, scope: Scope) -> str | None:
        from provision.agent.modules.ping import Ping

        destination = self._host_state.destination(self._task, scope)[0]._replace(become=None, job_request=None)
        try:
            destination.run_one(Operation(Ping.import_path(), Ping.parse({}), check=True), lambda output: None)
        except LoginRefused as error:
            raise Failure(error.message) from None
        except (Unreachable, AgentError) as error:
            destination.connection.forget_failure()
            return error.message
        return None

    def join(self, name: str, groups: Sequence[str], variables: Mapping[str, Any]) -> bool:
        changed = self._pool.inventory.join(name, groups, variables)
        self._host_state.variables.refresh()
        return changed
