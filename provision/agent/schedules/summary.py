"""What a job reports about its last run: to its owner, and with less detail to the team.

docs/developers/formats.md describes it.
A summary may come from anyone in the team, so reading one checks every field.
"""

import contextlib
import os
import re
from typing import Any, Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure, again_if_stale
from provision.agent.journal.records import Record
from provision.agent.schedules.schedule import NAME_PATTERN, Schedule, loads
from provision.agent.system.disk import Disk
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.typed_json import Malformed, from_json, to_json

FORMAT = 1
TEAM_TASK = "Follow the team's releases"  # the first step of a member's job
CHAIN_TASK = "Submit the next run"  # fails when a chain of Slurm jobs ends


class Trouble(NamedTuple):
    task: str
    kind: str  # failed or attention
    message: str  # empty in what is published, as it may quote private output
    over_limit: str = ""  # the folder, if that is the trouble


class Area(NamedTuple):
    """One permission sync."""

    path: str
    time: float
    scanned: int
    fixed: int
    foreign: Dict[str, int]  # wrong entries, by owner
    walked_by: str = ""  # if it only fixed what that person's walk had listed; `scanned` is that walk's
    walk_time: float = 0  # when that walk, or its own, ended; 0 from a job that counts git's read-only objects as wrong


class Limit(NamedTuple):
    path: str
    max_bytes: Optional[int]
    max_inodes: Optional[int]


class Summary(NamedTuple):
    name: str
    playbook: str
    target: str
    at: str
    via: str
    node: str  # where it ran
    since: float  # when it was added or last triggered; a run by hand says nothing about the trigger
    run: str
    started: float
    ended: Optional[float]  # None while it runs, and if it was killed
    exit: Optional[int]
    troubles: List[Trouble]
    areas: List[Area]
    limits: List[Limit] = []  # noqa: RUF012

    def record(self) -> Record:
        return {"format": FORMAT, **to_json(self)}

    def public(self) -> "Summary":
        return self._replace(troubles=[trouble._replace(message="") for trouble in self.troubles])


def summary_of(record: Any) -> Summary:
    """Raises ValueError, with the reason, for anything but a summary."""
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ValueError("it has a newer format; upgrade provision")
    with contextlib.suppress(Malformed):
        summary = from_json(Summary, record)
        if version == FORMAT and _has_valid_values(summary):
            return summary
    raise ValueError("it is not a summary")


def _has_valid_values(summary: Summary) -> bool:
    words = [(NAME_PATTERN, summary.name), ("[0-9]{2}:[0-9]{2}", summary.at), ("cron|sbatch", summary.via)]
    words += [("failed|attention", trouble.kind) for trouble in summary.troubles]
    times = [summary.since, summary.started, summary.ended or 0, *(area.time for area in summary.areas)]
    times += [area.walk_time for area in summary.areas]
    counts = [count for area in summary.areas for count in (area.scanned, area.fixed, *area.foreign.values())]
    counts += [count or 0 for limit in summary.limits for count in limit[1:]]
    return (
        all(re.fullmatch(pattern, word) for pattern, word in words)
        and all(0 <= time < 1e11 for time in times)
        and all(count >= 0 for count in [summary.exit or 0, *counts])
    )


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
