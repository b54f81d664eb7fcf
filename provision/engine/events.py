"""What the engine tells. Listeners are called from worker threads, one call at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from provision.agent.protocol import Result
from provision.errors import Place
from provision.transport.session import Reply

Status = Literal["ok", "changed", "skipped", "failed"]
# Where a task is in its play. Positions sort in the order in which tasks run, and are alike on all targets.
Position = tuple[int, ...]

LAST: Position = (1 << 62,)


@dataclass(frozen=True)
class PlayStarted:
    name: str
    targets: list[str]


@dataclass(frozen=True)
class Activity:
    """What a target is busy with, and the latest line of its output."""

    target: str
    doing: str
    output: str = ""


@dataclass(frozen=True)
class Item:
    """One call of a task's module. A task without a loop has one, with no label."""

    label: str | None
    reply: Reply
    speaks: bool = False


@dataclass(frozen=True)
class TaskFinished:
    target: str
    position: Position
    name: str
    status: Status
    result: Result
    items: list[Item] = field(default_factory=list)
    place: Place | None = None
    home: str = ""
    ignored: bool = False
    rescued: bool = False


@dataclass(frozen=True)
class TargetLost:
    target: str
    message: str


@dataclass(frozen=True)
class TargetDone:
    """Nothing more comes from this target in this play."""

    target: str


@dataclass(frozen=True)
class Undoable:
    target: str


@dataclass(frozen=True)
class Warned:
    """A warning about a target that belongs to no task."""

    target: str
    message: str


@dataclass(frozen=True)
class Queued:
    """A task's Slurm job is waiting, for a new reason."""

    target: str
    task: str
    message: str


@dataclass(frozen=True)
class Notice:
    message: str


Event = PlayStarted | Activity | TaskFinished | TargetLost | TargetDone | Undoable | Warned | Queued | Notice
Listener = Callable[[Event], None]


def status_of(result: Result) -> Status:
    if result.get("failed"):
        return "failed"
    return "skipped" if result.get("skipped") is True else "changed" if result.get("changed") else "ok"
