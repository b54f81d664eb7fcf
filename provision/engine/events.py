"""The events that the engine reports. Listeners are called from worker threads, one call at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from provision.agent.protocol import Reply, Result
from provision.errors import Place

Status = Literal["ok", "changed", "skipped", "failed"]
# Where a task is in its play. Positions sort in the order in which tasks run, and are alike on all targets.
Position = tuple[int, ...]

LAST: Position = (1 << 62,)


class PlayStarted(NamedTuple):
    name: str
    targets: list[str]


class Activity(NamedTuple):
    """What a target is busy with, and the latest line of its output."""

    target: str
    doing: str
    output: str = ""
    is_pause: bool = False


class ItemResult(NamedTuple):
    """One call of a task's module. A task without a loop has one, with no label."""

    label: str | None
    reply: Reply
    always_shown: bool = False


class Causes(NamedTuple):
    """What the user can change, when a task of a shipped role or playbook has failed."""

    is_shipped: bool = False
    variables: Sequence[tuple[str, Place]] = ()  # the user's own, each with where it was written
    defaults: Sequence[str] = ()  # variables that the user has not set
    remedy: str = ""


class TaskFinished(NamedTuple):
    target: str
    position: Position
    name: str
    status: Status
    result: Result
    items: Sequence[ItemResult] = ()
    place: Place | None = None
    home: str = ""
    ignored: bool = False
    rescued: bool = False
    bridged: str | None = None  # the foreign module that it runs
    causes: Causes = Causes()


class TargetLost(NamedTuple):
    target: str
    message: str


class TargetDone(NamedTuple):
    """Nothing more comes from this target in this play."""

    target: str


class Undoable(NamedTuple):
    target: str


class Warned(NamedTuple):
    """A warning about a target that belongs to no task."""

    target: str
    message: str


class JobQueued(NamedTuple):
    """A task's Slurm job is waiting, for a new reason."""

    target: str
    task: str
    message: str


class RunNotice(NamedTuple):
    message: str


Event = PlayStarted | Activity | TaskFinished | TargetLost | TargetDone | Undoable | Warned | JobQueued | RunNotice
Listener = Callable[[Event], None]


def status_of(result: Result) -> Status:
    if result.get("failed"):
        return "failed"
    return "skipped" if result.get("skipped") is True else "changed" if result.get("changed") else "ok"
