"""One task's part in pruning: what it asked for, and whether that is all that it wants."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from provision.agent.fields import BOOL
from provision.agent.protocol import Operation, Reply
from provision.agent.prune.update import Asked
from provision.engine.batch import Destination
from provision.engine.claim_log import marks_of
from provision.engine.host_state import HostPlayState
from provision.engine.routes import variable
from provision.playbook.action import Action
from provision.playbook.model import Task
from provision.templating.scope import Scope


class TaskClaims:
    def __init__(self, host_state: HostPlayState, task: Task) -> None:
        self._task, self._includes, self._log = task, host_state.includes, host_state.claim_log
        self._variables, self._is_preview = host_state.variables, host_state.pool.options.check
        self._has_used_results = self._was_skipped = False
        self.is_decided = True

    def first_false(self, scope: Scope) -> Any:
        """The first of the task's conditions that doesn't hold, or None."""
        variables = self._variables
        for condition in self._task.context.when:
            variables.reads.clear()
            holds = scope.holds(condition)
            is_found = variables.reads.has_looked_outside or variables.has_read_results(with_system_facts=True)
            is_found |= self._is_preview and "ansible_check_mode" in str(condition)
            self._has_used_results |= is_found
            if not holds:
                self.is_decided &= not is_found
                self._was_skipped = True
                return condition
        return None

    @contextlib.contextmanager
    def choosing_items(self) -> Iterator[None]:
        """A loop may leave out the items that are done. `with_fileglob` only lists the project's files."""
        variables, loop = self._variables, self._task.loop
        variables.reads.clear()
        yield
        has_looked = variables.reads.has_looked_outside and not (loop and loop.lookup == "fileglob")
        if has_looked or variables.has_read_results(with_system_facts=False):
            self.is_decided, self._has_used_results = False, True

    @contextlib.contextmanager
    def setting_variables(self) -> Iterator[None]:
        variables = self._variables
        variables.reads.clear()
        yield
        self._has_used_results |= variables.reads.has_looked_outside or variables.has_read_results(False)

    def mark_variables(self) -> None:
        """What `set_fact` makes of a result is a result too, even if that made it skip."""
        task, found = self._task, self._variables.memory.found
        found.update([task.register] if task.register else [])
        sets_facts = task.spec and issubclass(task.spec, Action) and task.spec.sets == "assigned"
        if sets_facts and self._has_used_results:
            found.update(str(name) for written in task.arguments if isinstance(written, dict) for name in written)

    def receiver(self, destination: Destination | None, operation: Operation, scope: Scope) -> Callable[[Reply], None]:
        """What takes the operation's reply. `destination` is None for a delegated task, which is not recorded."""
        log = self._log
        is_exempt = log is not None and not variable(scope, BOOL, "provision_prune", default=True)

        def receive(reply: Reply) -> None:
            # A preview ends at a command, and a task that is only previewed in a real run has made nothing.
            is_cut_short = operation.check and any(change.verb == "run" for change in reply.changes)
            is_real = operation.check == self._is_preview
            has_failed = reply.result.get("failed") or reply.result.get("skipped")
            self.is_decided &= bool(destination) and is_real and not is_cut_short and not has_failed
            if log and destination:
                marks = marks_of([*self._includes, self._task]) if reply.claims else []
                claims = reply.claims if is_real else [claim._replace(made=False) for claim in reply.claims]
                log.account(destination).asked += [Asked(one, marks, operation.no_log, is_exempt) for one in claims]

        return receive

    def finish(self, has_failed: bool) -> None:
        if self._log:
            self._log.note(self._task, self.is_decided and not has_failed, self._was_skipped)
