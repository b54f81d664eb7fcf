"""Takes the real engine through a playbook, and writes down the operations that it would have sent.

Variables, roles, loops and conditions so mean what they always do. Only facts are really asked of the target.
Whatever would wait for a task's result is refused, since at night nobody is there to act on it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from provision.agent.module import Module
from provision.agent.protocol import Operation, Result
from provision.engine.batch import Batch, Destination
from provision.engine.connection import Connection
from provision.engine.events import Event, Position, TaskFinished
from provision.engine.host_state import HostPlayState, TaskFailed
from provision.engine.options import Options
from provision.engine.pool import ConnectionPool
from provision.engine.routes import Route, become_of, route_of
from provision.engine.runner import PlannedPlay
from provision.engine.variables import PlayVariables, RunVariables
from provision.engine.walker import Board, Walk, Walker
from provision.errors import InputError
from provision.playbook.model import Block, Play, Task, tasks_in
from provision.templating.scope import Scope
from provision.transport.session import Offers, Reply

_DATES = ("now", "ansible_date_time")


class Unschedulable(InputError):
    """The playbook needs a controller midway."""


class _Refused(BaseException):
    """Not an Exception, so that neither a template nor `ignore_errors` swallows it."""

    def __init__(self, task: Task, title: str, reason: str) -> None:
        self.error = Unschedulable(f"can't schedule the task '{title}': {reason}", task.place)


@dataclass
class Step:
    operation: Operation
    verdict: Result  # what a constant changed_when or failed_when makes of its result
    ignore_errors: bool
    label: str | None = None


class Pins(Offers):
    """The controller's files that the steps read, by token."""

    def __init__(self) -> None:
        super().__init__()
        self.paths: dict[int, str] = {}

    def add(self, path: str) -> int:
        self.paths[token := super().add(path)] = path
        return token

    @property
    def size(self) -> int:
        return sum(map(os.path.getsize, self.paths.values()))


@dataclass
class Recording:
    steps: list[Step] = field(default_factory=list)
    pins: Pins = field(default_factory=Pins)
    registered: dict[str, str] = field(default_factory=dict)  # by variable, the step that would set it
    unlabelled: list[tuple[Reply, Step]] = field(default_factory=list)

    def __call__(self, event: Event) -> None:
        if isinstance(event, TaskFinished):
            labels = {id(item.reply): item.label for item in event.items}
            for reply, step in self.unlabelled:
                step.label = labels.get(id(reply))
            self.unlabelled = []


class _Borrowed(ConnectionPool):
    """Uses the logins of the run that adds the schedule, and tells that run nothing."""

    def __init__(self, lender: ConnectionPool, options: Options, recording: Recording) -> None:
        super().__init__(lender.inventory, options, lender._dialer, [recording])
        self._lender, self.interrupted = lender, lender.interrupted

    def connection(self, route: Route) -> Connection:
        settings = route.settings._replace(check=self._lender.options.check)
        return self._lender.connection(replace(route, settings=settings))


class _Recorder(Batch):
    def __init__(self, host_state: _RecordingStage) -> None:
        super().__init__(lambda doing, output: None)
        self._host_state, self.offers = host_state, host_state.recording.pins

    def aim(self, destination: Destination) -> None:
        """With no login ahead of time, as only facts need one."""
        self._destination = destination

    def send(self, operation: Operation, on_reply: Callable[[Reply], None]) -> None:
        task, recording = self._host_state.task, self._host_state.recording
        if _gives_facts(task):
            super().send(operation._replace(check=True), lambda reply: on_reply(_timeless(reply)))
            self.settle()
            return
        verdict = {"changed": all(task.changed_when)} if task.changed_when else {}
        verdict.update({"failed": False} if task.failed_when else {})
        step, reply = Step(operation, verdict, not operation.halts), Reply({"changed": False, "failed": False})
        recording.steps.append(step)
        recording.unlabelled.append((reply, step))
        recording.registered.update({task.register: operation.name} if task.register else {})
        on_reply(reply)


def _gives_facts(task: Task) -> bool:
    return task.spec is not None and issubclass(task.spec, Module) and task.spec.gives_facts


def _timeless(reply: Reply) -> Reply:
    reply.result.get("ansible_facts", {}).pop("ansible_date_time", None)
    return reply


class _Unknowable(set[str]):
    """The variables that have no value yet. Asking for one is refused."""

    def __init__(self, host_state: _RecordingStage) -> None:
        self._host_state = host_state

    def __contains__(self, name: object) -> bool:
        if name in _DATES:
            self._host_state.refuse(
                f"`{name}` would be today's date for ever; let a command ask for it, as with `date`"
            )
        if source := self._host_state.recording.registered.get(str(name)):
            self._host_state.refuse(
                f"it needs `{name}`, the result of '{source}'; do both in one script, or use `creates`"
            )
        return False


class _Lookout(Batch):
    """The batch as templates see it. They settle it before they read anything that a task could change."""

    def __init__(self, host_state: _RecordingStage) -> None:
        super().__init__(lambda doing, output: None)
        self._host_state, self.promised = host_state, _Unknowable(host_state)

    def settle(self) -> None:
        if self._host_state.recording.steps:
            self._host_state.refuse(
                "it reads what the tasks before it may change (a lookup, a file outside the project, the time or "
                "hostvars); read that with set_fact ahead of them, or keep the file in files/"
            )


class _RecordingStage(HostPlayState):
    task: Task

    def __init__(self, known: RunVariables, name: str, play: Play, recording: Recording) -> None:
        super().__init__(known, name, play, looks_ahead=True)
        self.recording, self._title = recording, play.name
        self.batch = _Recorder(self)
        self.variables = PlayVariables(known, name, play.context, play.variables, self.exports.roles, _Lookout(self))
        alone = {f"ansible_play_{which}": [name] for which in ("hosts", "hosts_all", "batch")} | {"play_hosts": [name]}
        self.variables.magic.update(alone, ansible_play_name=play.name, role_names=[r.name for r in self.exports.roles])
        scope, options = Scope(known.layers(name, play.context.playbook_dir)), self.pool.options
        route = route_of(self.pool.inventory.target(name), scope, {}, options)
        self._home = Destination(self.pool.connection(route), become_of(scope, {}, options))

    def refuse(self, reason: str) -> NoReturn:
        raise _Refused(self.task, self._title, reason)

    def title_of(self, task: Task, scope: Scope) -> str:
        self.task, self._title = task, task.title
        self._title = super().title_of(task, scope)
        if task.action in ("pause", "add_host", "group_by"):
            self.refuse("it runs on the controller")
        return self._title

    def destination(self, task: Task, scope: Scope) -> tuple[Destination, str | None]:
        """Asked for each call of a module that its conditions let through."""
        destination, delegate = super().destination(task, scope)
        if delegate or destination.connection is not self._home.connection:
            self.refuse("it runs through another login; schedule it for that target")
        if destination.booking:
            self.refuse("a job can't use the slurm keyword; add the whole playbook with --via sbatch")
        if destination.become != self._home.become:
            self.refuse("a job can't use sudo; to install it for another account, add it with -b --become-user")
        if task.spec and issubclass(task.spec, Module) and task.spec.delivers:
            self.refuse("it sends files to the controller; copy them to a folder on the target")
        if not _gives_facts(task):
            self._refuse_waiting(task)
        elif self.recording.steps and not task.implied:
            self.refuse("facts are gathered when the schedule is added; move it ahead of the other tasks")
        return destination, delegate

    def _refuse_waiting(self, task: Task) -> None:
        keywords = task.context.settings
        waits = {
            "notify": keywords.get("notify"),
            "run_once": keywords.get("run_once"),
            "until or retries": task.retry,
            "changed_when": any(not isinstance(condition, bool) for condition in task.changed_when),
            "failed_when": task.failed_when and not any(condition is False for condition in task.failed_when),
            **{key: task.loop and task.loop.control.get(key) for key in ("pause", "break_when")},
        }
        for keyword in (keyword for keyword, is_used in waits.items() if is_used):
            self.refuse(f"{keyword} needs a controller, and a job has none; leave it out, or use a script")


class _RecordingWalker(Walker):
    def _guarded(self, block: Block, position: Position) -> Walk:
        """`always` needs nothing: a job's steps go on after a failure in any case."""
        for task in tasks_in(block.rescue):
            raise _Refused(task, task.title, "rescue needs a controller; schedule_on_failure names a command for that")
        return super()._guarded(block, position)


def record(planned: Sequence[PlannedPlay], name: str, lender: ConnectionPool, options: Options) -> Recording:
    """The steps of one target. Raises InputError if a task can't be rendered, fails already, or is refused."""
    recording = Recording()
    known = RunVariables(_Borrowed(lender, options, recording))
    try:
        for entry in (entry for entry in planned if name in entry.targets):
            for question in (asked for asked in entry.play.questions if asked.name not in options.extra_vars):
                raise Unschedulable(f"a job can't ask for {question.name}; give it with -e", question.place)
            host_state = _RecordingStage(known, name, entry.play, recording)
            for _ in _RecordingWalker(host_state, entry.loader, Board()).walk():
                pass
    except _Refused as refusal:
        raise refusal.error from None
    except TaskFailed as failure:
        raise InputError(f"the task '{failure.name}' fails: {_message(failure)}", failure.task.place) from None
    return recording


def _message(failure: TaskFailed) -> Any:
    if failure.task.context.settings.get("no_log"):
        return "(hidden by no_log)"
    failed = [result for result in failure.result.get("results", []) if result.get("failed")]
    return (failed[0] if failed else failure.result).get("msg")
