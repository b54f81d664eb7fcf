"""Runs a playbook through the real engine, and records the operations that it would have sent.

So variables, roles, loops and conditions mean what they always do. Only facts are really gathered from the target.
Anything that needs a task's result is refused, since a scheduled job has no controller to act on it.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from provision.agent.module import Module
from provision.agent.protocol import Operation, Reply, Result
from provision.engine.batch import Destination, reaching_target
from provision.engine.host_state import HostPlayState, TaskFailed
from provision.engine.pool import ConnectionPool
from provision.engine.runner import PlannedPlay
from provision.engine.variables import RunVariables
from provision.engine.walker import SharedPlayState, Walker
from provision.errors import InputError, Place
from provision.playbook.bridge.spec import BridgedModule
from provision.playbook.catalog import bridged_name
from provision.playbook.model import Block, Play, Task, tasks_in
from provision.source.yaml_reader import SourceWarning
from provision.transport.session import OfferedFiles

_DATES = ("now", "ansible_date_time")


class Unschedulable(InputError):
    """The playbook needs a controller while it runs."""


class _Refused(BaseException):
    """Not an Exception, so that neither a template nor `ignore_errors` swallows it."""

    def __init__(self, error: Unschedulable) -> None:
        self.error = error


@dataclass
class RecordedStep:
    operation: Operation
    verdict: Result  # the fields of its result that a constant changed_when or failed_when sets
    ignore_errors: bool
    label: str | None


class Recording:
    """An OperationSink that keeps the steps of one target, and the controller's files that they read."""

    def __init__(self) -> None:
        self.steps: list[RecordedStep] = []
        self.files = OfferedFiles()
        self.foreseen: dict[str, Any] = {}
        self._registered: dict[str, str] = {}  # by variable, the name of the step that would set it
        self._place: Place | None = None

    def begin_play(self, play: Play, own_account: Destination) -> None:
        self._place, self._title, self._own_account = play.place, play.name, own_account

    def begin_block(self, block: Block) -> None:
        """`always` needs nothing: a job's steps go on after a failure in any case."""
        for task in tasks_in(block.rescue):
            self._place, self._title = task.place, task.title
            self._refuse("rescue needs a controller; set schedule_on_failure to a command instead")

    def begin_task(self, task: Task, title: str | None) -> None:
        self._place, self._title = task.place, title or task.title
        if title and task.action in ("pause", "add_host", "group_by"):
            self._refuse("it runs on the controller")

    def take(
        self, task: Task, label: str | None, destination: Destination, render: Callable[[OfferedFiles], Operation]
    ) -> Reply:
        assert task.spec and issubclass(task.spec, Module)
        self._check_destination(destination)
        if task.spec.delivers:
            self._refuse("it sends files to the controller; copy them to a folder on the target")
        # Any bridged module may return facts, and Ansible's rule is that those which only do so say it in their names.
        if task.action.endswith("_facts") if bridged_name(task.spec) else task.spec.gives_facts:
            if self.steps and not task.implied:
                self._refuse("facts are gathered when the schedule is added; move it ahead of the other tasks")
            with reaching_target():
                reply = destination.run_one(render(self.files)._replace(check=True), lambda output: None)
            reply.result.get("ansible_facts", {}).pop("ansible_date_time", None)
            return reply
        self._check_keywords(task)
        if issubclass(task.spec, BridgedModule) and task.spec.mentions_facts():
            message = f"{task.place}: in a job, no later task sees the facts that {task.spec.bridged} may return"
            warnings.warn(SourceWarning(message), stacklevel=1)
        operation = render(self.files)
        verdict = {"changed": all(task.changed_when)} if task.changed_when else {}
        verdict.update({"failed": False} if task.failed_when else {})
        self.steps.append(RecordedStep(operation, verdict, not operation.halts, label))
        if task.register:
            self._registered[task.register] = operation.name
        return Reply({"changed": False, "failed": False})

    def flush(self) -> None:
        if self.steps:
            self._refuse(
                "it reads what the tasks before it may change (a lookup, a file outside the project, the time or "
                "hostvars); read that with set_fact ahead of them, or keep the file in files/"
            )

    def flush_for(self, variable: str) -> None:
        if variable in _DATES:
            self._refuse(f"`{variable}` would stay today's date in every run; use a command such as `date` instead")
        if source := self._registered.get(variable):
            self._refuse(f"it needs `{variable}`, the result of '{source}'; do both in one script, or use `creates`")

    def _check_destination(self, destination: Destination) -> None:
        if destination.connection is not self._own_account.connection:
            self._refuse("it runs through another login; schedule it for that target")
        if destination.job_request:
            self._refuse("a job can't use the slurm keyword; add the whole playbook with --via sbatch")
        if destination.become != self._own_account.become:
            self._refuse("a job can't use sudo; to install it for another account, add it with -b --become-user")

    def _check_keywords(self, task: Task) -> None:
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
            self._refuse(f"{keyword} needs a controller, and a job has none; leave it out, or use a script")

    def _refuse(self, reason: str) -> NoReturn:
        raise _Refused(Unschedulable(f"can't schedule the task '{self._title}': {reason}", self._place))


def record(planned: Sequence[PlannedPlay], name: str, pool: ConnectionPool) -> Recording:
    """The steps of one target. Raises InputError if a task can't be rendered, fails already, or is refused."""
    recording, known = Recording(), RunVariables(pool)
    try:
        for entry in (entry for entry in planned if name in entry.targets):
            for question in (asked for asked in entry.play.questions if asked.name not in pool.options.extra_vars):
                raise Unschedulable(f"a job can't ask for {question.name}; give it with -e", question.place)
            recording.begin_play(entry.play, known.destination(name, entry.play.context.playbook_dir))
            host_state = HostPlayState(known, name, entry.play, looks_ahead=False, sink=recording)
            host_state.set_play_variables([name], [name], [name])
            for _ in Walker(host_state, entry.loader, SharedPlayState()).walk():
                pass
    except _Refused as refusal:
        raise refusal.error from None
    except TaskFailed as failure:
        raise InputError(f"the task '{failure.name}' fails: {_message(failure)}", failure.task.place) from None
    return recording


def _message(failure: TaskFailed) -> Any:
    if failure.task.context.settings.get("no_log"):
        return "(hidden by no_log)"
    failed = [item for item in failure.result.get("results", []) if item.get("failed")] if failure.task.loop else []
    return (failed[0] if failed else failure.result).get("msg")
