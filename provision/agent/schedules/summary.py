"""What a job tells about its last run: to its owner, and with less detail to the team. docs/formats.md describes it.

A summary may come from anyone in the team, so reading one checks every field.
"""

import math
import os
import re
from typing import Any, Dict, List, NamedTuple, Optional, Type, TypeVar

from provision.agent.failure import Failure, again_if_stale
from provision.agent.journal.records import Record
from provision.agent.schedules.schedule import NAME_PATTERN, Schedule, loads
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat

FORMAT = 1

T = TypeVar("T")


class Trouble(NamedTuple):
    task: str
    kind: str  # failed or attention
    message: str  # empty in what is published, as it may quote private output


class Area(NamedTuple):
    """One permission sync."""

    path: str
    time: float
    scanned: int
    fixed: int
    foreign: Dict[str, int]  # wrong entries, by owner


class Summary(NamedTuple):
    name: str
    playbook: str
    target: str
    at: str
    via: str
    node: str  # where it ran
    since: float  # when it was added or last set off; a run by hand says nothing about the trigger
    run: str
    started: float
    ended: Optional[float]  # None while it runs, and if it was killed
    exit: Optional[int]
    troubles: List[Trouble]
    areas: List[Area]

    def record(self) -> Record:
        lists = {"troubles": [item._asdict() for item in self.troubles], "areas": [a._asdict() for a in self.areas]}
        return {"format": FORMAT, **self._asdict(), **lists}

    def public(self) -> "Summary":
        return self._replace(troubles=[trouble._replace(message="") for trouble in self.troubles])


def summary_of(record: Any) -> Summary:
    """Raises ValueError, with the reason, for anything but a summary."""
    if _typed(record, dict).get("format") != FORMAT:
        is_newer = isinstance(record.get("format"), int) and record["format"] > FORMAT
        raise ValueError("it has a newer format; upgrade provision" if is_newer else "it is not a summary")
    try:
        return Summary(
            name=_word(record["name"], NAME_PATTERN),
            playbook=_typed(record["playbook"], str),
            target=_typed(record["target"], str),
            at=_word(record["at"], "[0-9]{2}:[0-9]{2}"),
            via=_word(record["via"], "cron|sbatch"),
            node=_typed(record["node"], str),
            since=_time(record["since"]),
            run=_typed(record["run"], str),
            started=_time(record["started"]),
            ended=None if record["ended"] is None else _time(record["ended"]),
            exit=None if record["exit"] is None else _count(record["exit"]),
            troubles=[
                Trouble(
                    _typed(item["task"], str), _word(item["kind"], "failed|attention"), _typed(item["message"], str)
                )
                for item in _typed(record["troubles"], list)
            ],
            areas=[_area(item) for item in _typed(record["areas"], list)],
        )
    except (KeyError, TypeError, OverflowError):
        raise ValueError("it is not a summary") from None


def _area(item: Any) -> Area:
    foreign = {_typed(owner, str): _count(count) for owner, count in _typed(item["foreign"], dict).items()}
    return Area(_typed(item["path"], str), _time(item["time"]), _count(item["scanned"]), _count(item["fixed"]), foreign)


def _typed(value: Any, kind: Type[T]) -> T:
    if not isinstance(value, kind):
        raise ValueError("it is not a summary")
    return value


def _word(value: Any, pattern: str) -> str:
    return _typed(value if re.fullmatch(pattern, value) else None, str)


def _count(value: Any) -> int:
    return _typed(value if 0 <= value < 1 << 63 else None, int)


def _time(value: Any) -> float:
    return _typed(float(value) if math.isfinite(value) and 0 <= value < 1e11 else None, float)


def last_summary(schedule: Schedule) -> Optional[Summary]:
    """The job may be replacing it just now, on another machine."""
    disk = Disk(Heartbeat())

    def read() -> Optional[Summary]:
        path = os.path.realpath(schedule.last_file)
        return summary_of(loads(disk.content(path).read()))

    try:
        return again_if_stale(read, disk.expire)
    except (Failure, OSError, ValueError):
        return None
