"""Takes one target through one play: blocks, includes, roles and handlers.

The walk is a generator that pauses before each task. Run straight through, the target advances by itself;
`PlayStrategy` advances many walks in lock step.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from provision.engine.claim_log import marks_of
from provision.engine.events import Position, TaskFinished, Warned
from provision.engine.failed_task import failed_task
from provision.engine.host_state import HostPlayState, TaskFailed
from provision.engine.routes import setting
from provision.engine.task_call import Call
from provision.engine.task_run import TaskRun
from provision.errors import InputError
from provision.playbook.files import load_variables
from provision.playbook.loader import Loader
from provision.playbook.model import Block, Node, Task, tasks_in
from provision.playbook.plays import MissingVarsFile, find_vars_file
from provision.playbook.problems import InputErrors
from provision.playbook.selection import starts_at
from provision.playbook.task_check import missing_lookup
from provision.playbook.tasks import with_module_named
from provision.playbook.validation import WITHOUT_VARS_FILE
from provision.source.patterns import LOCAL_NAMES
from provision.templating.markers import is_template
from provision.templating.scope import Scope

_MAX_HANDLER_ROUNDS = 100


class NextTask(NamedTuple):
    """The task that a target is about to run."""

    position: Position
    alone: bool = False  # run_once: the first target goes by itself, and the rest take its result
    throttle: int = 0


Walk = Generator[NextTask, None, None]


@dataclass(eq=False, repr=False)
class SharedPlayState:
    """The state that the targets of a play share."""

    ran_once: dict[Position, tuple[TaskRun, TaskFailed | None]] = field(default_factory=dict)
    fatal: dict[Position, TaskFailed] = field(default_factory=dict)
    has_ended: bool = False  # for these targets
    ends_play: bool = False  # for later `serial` batches too
    cleared: set[str] = field(default_factory=set)  # had failed before `clear_host_errors`; they join the next play
    ended: set[str] = field(default_factory=set)  # the targets that a `meta: end_*` has taken out
    refreshed: set[Position] = field(default_factory=set)  # the `refresh_inventory` tasks that a target has run
    refreshing: threading.Lock = field(default_factory=threading.Lock)
    _numbers: dict[Any, int] = field(default_factory=dict)

    def number(self, key: Any) -> int:
        """The same number for the same thing on every target, to build positions from."""
        return self._numbers.setdefault(key, len(self._numbers))


class _EndHost(BaseException):
    pass


class _EndRole(BaseException):
    pass


class Walker:
    def __init__(self, host_state: HostPlayState, loader: Loader, shared: SharedPlayState) -> None:
        self.host_state, self._loader, self._shared = host_state, loader, shared
        self._batch, self._options = host_state.batch, host_state.pool.options
        self._rescues = 0  # enclosing blocks that have a rescue
        self._roles_done: set[str] = set()
        self._is_flushing = False
        self._clearings = 0  # how often `clear_host_errors` has run

    def walk(self) -> Walk:
        """Raises TaskFailed if the target fails the play."""
        host_state, play = self.host_state, self.host_state.play
        self._read_vars_files(strict=False)
        try:
            yield from self._nodes(play.body, ())
            self._batch.flush()
            host_state.leave_blocks(None)
            if host_state.claim_log:
                host_state.claim_log.expect(host_state.exports.handlers)
                host_state.claim_log.unfinished_plays -= 1
        except _EndHost:
            host_state.leave_blocks(None)
        except TaskFailed:
            if play.force_handlers or self._options.force_handlers:
                yield from self._flush_handlers((len(play.body),))
                host_state.batch.flush()
            host_state.leave_blocks(None)
            raise

    def _read_vars_files(self, strict: bool) -> None:
        """Their names may use facts, so this happens before gathering them and, strictly, again after."""
        variables, play = self.host_state.variables, self.host_state.play
        del variables.of_play[:-1]
        for entry in play.vars_files:
            try:
                file = find_vars_file(entry, variables.scope(play.context), play.place)
                variables.of_play.insert(0, load_variables(file))
            except MissingVarsFile as error:
                # Without its variables, a job would be wrong every night, and --prune would remove too much.
                if strict and (self.host_state.sink or self._options.prune):
                    raise
                if strict and str(error) not in map(str, play.missing_vars_files):
                    self.host_state.pool.emit(Warned(self.host_state.name, f"{error} [{WITHOUT_VARS_FILE}]"))
            except InputError:
                if strict:
                    raise

    def _nodes(self, nodes: Sequence[Node], above: Position) -> Walk:
        for index, node in enumerate(nodes):
            if isinstance(node, Block):
                yield from self._block(node, (*above, index))
            elif self._is_selected(node):
                yield from self._task(node, (*above, index))

    def _is_selected(self, task: Task) -> bool:
        wanted, memory = self._options.start_at_task, self.host_state.variables.memory
        if wanted and not (memory.has_started or self.host_state.pool.is_past_start or task.implied):
            memory.has_started = starts_at(wanted, task)
            if not memory.has_started:
                return False
        return self._is_flushing or self._options.selection.admits(task)

    def _block(self, block: Block, position: Position) -> Walk:
        if block.once in self._roles_done and not block.repeats:
            return
        if self.host_state.sink:
            self.host_state.sink.begin_block(block)
        tasks_run = self.host_state.tasks_run
        try:
            if block.rescue or block.always:
                with self._within(by_results=bool(block.rescue)):
                    yield from self._guarded(block, position)
            else:
                yield from self._nodes(block.body, position)
        except _EndRole:
            if block.role is None:
                raise
        if block.once and block.once not in self._roles_done and self.host_state.tasks_run > tasks_run:
            self._roles_done.add(block.once)
            self._batch.unless_reached(functools.partial(self._roles_done.discard, block.once))

    @contextlib.contextmanager
    def _within(self, by_results: bool, include_marks: Sequence[str] | None = None) -> Iterator[None]:
        """Tells pruning how the tasks in here are reached."""
        state = self.host_state
        outer = (state.is_reached_by_results, state.include_marks)
        state.is_reached_by_results |= by_results
        state.include_marks = include_marks or state.include_marks
        try:
            yield
        finally:
            state.is_reached_by_results, state.include_marks = outer

    def _guarded(self, block: Block, position: Position) -> Walk:
        # As in Ansible, a rescue that the tags leave empty rescues nothing.
        rescues = any(self._is_flushing or self._options.selection.admits(task) for task in tasks_in(block.rescue))
        self._rescues += rescues
        try:
            failure = yield from self._catching(block.body, (*position, 0))
        finally:
            self._rescues -= rescues
        if failure and rescues:
            about = failed_task(failure, self.host_state.variables.layers(failure.task.context))
            self.host_state.variables.memory.assigned.update(
                ansible_failed_task=about, ansible_failed_result=failure.result
            )
            failure = yield from self._catching(block.rescue, (*position, 1))
        clearings = self._clearings
        yield from self._nodes(block.always, (*position, 2))
        if failure and self._clearings > clearings:
            self.host_state.pool.cleared.add(self.host_state.name)
        elif failure:
            self._batch.flush()
            raise failure

    def _catching(self, nodes: Sequence[Node], position: Position) -> Generator[NextTask, None, TaskFailed | None]:
        try:
            yield from self._nodes(nodes, position)
            self._batch.flush()
        except TaskFailed as failure:
            if failure.position[: len(position)] != position:
                raise  # it was sent before this block began, so the block never did
            return failure
        return None

    def _task(self, task: Task, position: Position) -> Walk:
        self.host_state.leave_blocks(task)
        if task.implied and task.action == "meta":
            yield from self._flush_handlers(position)
            return
        if self.host_state.sink:
            self.host_state.sink.begin_task(task, None)
        written, task = task, self._resolved(task)
        alone, throttle, is_fatal = (self._keyword(task, name) for name in ("run_once", "throttle", "any_errors_fatal"))
        yield NextTask(position, bool(alone), throttle or 0)
        if self._shared.has_ended:
            raise _EndHost()
        # A later run that doesn't get here knows the task only as it is written.
        with self._within(False, None if task is written else [*self.host_state.include_marks, *marks_of(written)]):
            run, failure = TaskRun(self.host_state, task, position, self._rescues > 0), None
        if alone and position in self._shared.ran_once:
            run, failure = self._shared.ran_once[position]
            run.remember(self.host_state)
        else:
            try:
                run.start()
            except TaskFailed as error:
                failure = error
            if alone:
                self._shared.ran_once[position] = (run, failure)
        if is_fatal:
            if failure:
                self._shared.fatal.setdefault(position, failure)
            yield NextTask((*position, -1))
            failure = failure or self._shared.fatal.get(position)
        if failure:
            raise failure
        if task.implied:
            self._read_vars_files(strict=True)
        for index, call in enumerate(run.calls):
            if call.arguments:
                with self._within(run.claims.has_used_results, run.claims.marks):
                    yield from self._run_directive(task, call, (*position, index))

    def _resolved(self, task: Task) -> Task:
        """The task as this target runs it. What is wrong with it fails it only if its conditions hold."""
        if self._is_flushing and task.meta_action == "end_role":
            return replace(task, error=InputError("meta: end_role does not work in a handler", task.place))
        if error := missing_lookup(task):
            with contextlib.suppress(InputError):  # a condition may need the item
                if self._rendered(task, lambda scope: scope.first_false(task.context.when)) is not None:
                    return replace(task, loop=None, error=error)
        if not is_template(task.module):
            return task
        try:
            return with_module_named(task, str(self._rendered(task, lambda scope: scope.render(task.module))))
        except InputError as wrong:
            return replace(task, error=wrong)

    def _rendered(self, task: Task, render: Callable[[Scope], Any]) -> Any:
        return self._batch.retrying(lambda: render(self.host_state.variables.scope(task.context)))

    def _keyword(self, task: Task, name: str) -> Any:
        if name not in task.context.settings:
            return None
        return self._rendered(task, lambda scope: setting(task.context.settings, name, scope))

    def _run_directive(self, task: Task, call: Call, position: Position) -> Walk:
        if task.included is None:
            yield from self._meta(task, call.arguments["action"], position)
            return
        self._batch.flush()  # an earlier task may write the file, and a role brings handlers and variables
        context = replace(task.included, parameters=(call.variables, *task.included.parameters))
        try:
            exports = replace(self.host_state.exports, errors=[])
            block = self._loader.expand(task, call.arguments, context, exports)
            if exports.errors:
                raise InputErrors(exports.errors)
        except InputError as error:
            TaskRun(self.host_state, task, position, self._rescues > 0).fail(error)
            return
        title = self.host_state.title_of(task, self.host_state.variables.scope(task.context))
        self.host_state.pool.emit(TaskFinished(self.host_state.name, position, title, "ok", {"changed": False}))
        included = [call.arguments.get(key) for key in ("file", "name", "tasks_from")]
        if self.host_state.claim_log:
            self.host_state.claim_log.expect(tasks_in((block,)))
        yield from self._block(block, (*position, self._shared.number(repr(included))))

    def _meta(self, task: Task, action: str, position: Position) -> Walk:
        if action == "flush_handlers":
            yield from self._flush_handlers(position)
        elif action != "noop":
            self._batch.flush()
        if action == "clear_facts":
            self.host_state.variables.memory.facts = {"ansible_facts": {}}
        elif action == "clear_host_errors":
            self._clearings += 1
            self._shared.cleared |= self.host_state.pool.failed
        elif action == "refresh_inventory":
            self._refresh_inventory(position)
        elif action == "end_role":
            raise _EndRole()
        elif action == "reset_connection":
            destination, _ = self._rendered(task, lambda scope: self.host_state.destination(task, scope))
            self.host_state.pool.reset(self.host_state.name, destination.connection.route)
        elif action.startswith("end_"):
            self._shared.ended.add(self.host_state.name)
            self._shared.has_ended |= action != "end_host"
            self._shared.ends_play |= action == "end_play"
            raise _EndHost()

    def _refresh_inventory(self, position: Position) -> None:
        inventory, name = self.host_state.pool.inventory, self.host_state.name
        with self._shared.refreshing:
            if position not in self._shared.refreshed:
                inventory.refresh()
                self._shared.refreshed.add(position)
        if name not in inventory.targets and name not in LOCAL_NAMES:
            raise _EndHost()
        self.host_state.variables.refresh()

    def _flush_handlers(self, position: Position) -> Walk:
        host_state = self.host_state
        if self._is_flushing:
            return
        self._is_flushing = True
        try:
            for round_number in range(_MAX_HANDLER_ROUNDS):
                if not self._notified():
                    return
                for handler in list(host_state.exports.handlers):
                    if handler in self._notified():
                        host_state.notified.remove(handler)
                        self._batch.unless_reached(functools.partial(host_state.notified.add, handler))
                        place = (*position, round_number, self._shared.number(handler.place))
                        with self._within(by_results=True):
                            yield from self._task(handler, place)
            raise InputError("the handlers keep notifying each other", next(iter(host_state.notified)).place)
        finally:
            self._is_flushing = False

    def _notified(self) -> set[Task]:
        if self._batch.may_notify:
            self._batch.flush()
        return self.host_state.notified
