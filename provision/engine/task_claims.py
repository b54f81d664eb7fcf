"""One task's part in pruning: what it asked for, and whether that is all that it wants."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from provision.agent.fields import BOOL
from provision.agent.protocol import Operation, Reply
from provision.agent.prune.asked import Asked
from provision.engine.batch import Destination
from provision.engine.claim_log import marks_of, unsteady_marks_of
from provision.engine.host_state import HostPlayState
from provision.engine.routes import variable
from provision.errors import InputError
from provision.playbook.action import Action
from provision.playbook.model import Task
from provision.templating.scope import Scope

_SWITCH = re.compile(r"(not )?\w+( ?\| ?bool)?")


class TaskClaims:
    def __init__(self, host_state: HostPlayState, task: Task) -> None:
        self._task, self._log, self._include_marks = task, host_state.claim_log, host_state.include_marks
        self._variables, self._is_preview = host_state.variables, host_state.pool.options.check
        self._is_reached_by_results = host_state.is_reached_by_results
        self.has_used_results = self._has_read_unsteady = self._was_skipped = False
        self.is_decided = True

    @property
    def marks(self) -> list[str]:
        """Of the task, and of the includes that led to it."""
        unsteady = unsteady_marks_of(self._task) if self._has_read_unsteady else []
        return [*self._include_marks, *marks_of(self._task), *unsteady]

    def _note_reads(self, with_system_facts: bool = True, with_lookups: bool = True) -> bool:
        """Whether what was just rendered depends on results."""
        variables = self._variables
        has_looked = with_lookups and variables.reads.has_looked_outside
        is_found = has_looked or variables.has_read_results(with_system_facts)
        self.has_used_results |= is_found
        self._has_read_unsteady |= not variables.memory.unsteady.isdisjoint(variables.reads.names)
        return is_found

    def first_false(self, scope: Scope) -> Any:
        """The first of the task's conditions that doesn't hold, or None."""
        for condition in self._task.context.when:
            self._variables.reads.clear()
            holds = scope.holds(condition)
            is_found = self._note_reads() or (self._is_preview and "ansible_check_mode" in str(condition))
            self.has_used_results |= is_found
            if not holds:
                self.is_decided &= not is_found
                self._was_skipped = True
                return condition
        return None

    @contextlib.contextmanager
    def choosing_items(self, scope: Scope) -> Iterator[None]:
        """A loop may leave out the items that are done. `with_fileglob` only lists the project's files."""
        loop = self._task.loop
        assert loop
        self._variables.reads.clear()
        yield
        if self._note_reads(with_system_facts=False, with_lookups=loop.lookup != "fileglob"):
            self.is_decided = bool(self._log) and self._is_switched_off(scope)

    def _is_switched_off(self, scope: Scope) -> bool:
        """Whether its first condition, such as `tmux | bool`, skips the task whatever the items are."""
        condition = next(iter(self._task.context.when), "")
        if not _SWITCH.fullmatch(str(condition)):
            return False
        self._variables.reads.clear()
        with contextlib.suppress(InputError):
            return not scope.holds(condition) and not self._note_reads()
        return False

    @contextlib.contextmanager
    def rendering_arguments(self) -> Iterator[None]:
        """On the controller. A result may name the file that is included, or be the value of a variable."""
        self._variables.reads.clear()
        yield
        # include_vars always looks at the project's files, which are no result.
        if self._note_reads(with_lookups=self._task.action != "include_vars") and self._task.included:
            self.is_decided = False

    def mark_variables(self, replies: Sequence[Reply | None]) -> None:
        """What a task makes of a result is a result too, even if that made it skip."""
        task, memory = self._task, self._variables.memory
        memory.found.update([task.register] if task.register else [])
        if not (task.spec and issubclass(task.spec, Action)):
            return
        memory.found.update(("group_names", "groups") if task.spec.changes_inventory else ())
        if task.spec.sets and (self.has_used_results or self._is_reached_by_results):
            written = [one for one in task.arguments if isinstance(one, dict) and task.spec.sets == "assigned"]
            given = [reply.result.get("ansible_facts") or {} for reply in replies if reply]
            names = {str(name) for variables in (*written, *given) for name in variables}
            memory.found |= names
            if self._is_reached_by_results or self._has_read_unsteady or not written:
                memory.unsteady |= names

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
                marks = self.marks if reply.claims else []
                claims = reply.claims if is_real else [claim._replace(made=False) for claim in reply.claims]
                log.account(destination).asked += [Asked(one, marks, operation.no_log, is_exempt) for one in claims]

        return receive

    def finish(self, has_failed: bool) -> None:
        if self._log:
            self._log.note(self._task, self.is_decided and not has_failed, self._was_skipped)
