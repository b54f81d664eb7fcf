"""What is stored about an installed schedule, and where. docs/developers/formats.md describes it."""

import datetime
import hashlib
import json
import os
import re
import shlex
import time
from typing import Any, Dict, List, NamedTuple, Optional

from provision.agent.failure import Failure
from provision.agent.journal.records import Record

FORMAT = 2
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
MARKER = "#provision: "
SETTINGS_FILE, JOB_FILE = "schedule.json", "job.pyz"

# A day, and time for a change of the clocks or for a wait in the queue.
_OVERDUE_HOURS = {"cron": 26, "sbatch": 36, "scrontab": 36}
# The lowest format that holds each. A reader of format 1 would call a scrontab schedule damaged, and replace it.
_FORMATS = {"cron": 1, "sbatch": 1, "scrontab": 2}
TRIGGERS = tuple(_FORMATS)


def dumps(record: Any) -> bytes:
    """Names are stored as their bytes, so a file means the same in every locale."""
    return os.fsencode(json.dumps(record, ensure_ascii=False, indent=1, sort_keys=True) + "\n")


def loads(data: bytes) -> Any:
    return json.loads(os.fsdecode(data))


def schedules_folder(state_dir: str) -> str:
    return os.path.join(state_dir, "schedules")


def add_command(playbook: str, at: str, name: str, via: str = "") -> str:
    """People will paste this, and a teammate may have written its parts, so it holds only plain words."""
    playbook = playbook if re.fullmatch(NAME_PATTERN, playbook) else "PLAYBOOK"
    named = [] if playbook.rpartition(".")[0] == name else ["--name", name]
    flags = ["--at", at, *named, *(["--via", via] if via else []), "--me"]
    return " ".join(map(shlex.quote, ["provision", "schedule", "add", playbook, *flags]))


def is_overdue(via: str, since: float, now: float) -> bool:
    """`since` is when the schedule was added or last started, whichever is later."""
    return now - since > _OVERDUE_HOURS[via] * 3600


class Schedule(NamedTuple):
    name: str
    playbook: str
    target: str
    folder: str
    at: str  # as asked
    time: str  # with the account's offset
    via: str
    node: str  # whose crontab holds the entry; empty for Slurm
    python: str
    slurm: List[str]  # flags for sbatch or scrontab
    environment: Dict[str, str]
    umask: int
    on_failure: Optional[str]
    status_dir: Optional[str]

    @classmethod
    def of(cls, record: Any, source: str) -> "Schedule":
        found = record.get("format") if isinstance(record, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise NewerFormat(f"{source} has format {found}, and this version reads {FORMAT}; upgrade provision")
        try:
            schedule = cls(*(record[name] for name in cls._fields))
            if found != _FORMATS[schedule.via]:
                raise ValueError(found)
            schedule.next_time(0)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise Failure(f"{source} is damaged; add the schedule again") from None
        return schedule

    @classmethod
    def parse(cls, data: bytes, source: str) -> "Schedule":
        try:
            record = loads(data)
        except ValueError:
            record = None
        return cls.of(record, source)

    def record(self) -> Record:
        return {"format": _FORMATS[self.via], "token": self.token, **self._asdict()}

    @property
    def token(self) -> str:
        """Identifies the one trigger that may run the job. Any other is a leftover on a node that we couldn't reach."""
        trigger = [self.folder, self.time, self.via, self.node, self.python, self.slurm]
        return hashlib.sha1(dumps(trigger)).hexdigest()[:10]

    @property
    def argv(self) -> List[str]:
        return [self.python, "-I", "-S", os.path.join(self.folder, JOB_FILE)]

    @property
    def command(self) -> str:
        """Works in any shell that a crontab may name, and is silent once the job is removed."""
        return f"test ! -f {shlex.quote(self.argv[-1])} || " + " ".join(map(shlex.quote, [*self.argv, self.token]))

    @property
    def cron_time(self) -> str:
        hour, minute = map(int, self.time.split(":"))
        return f"{minute} {hour} * * *"

    @property
    def cron_line(self) -> str:
        return f"{self.cron_time} " + self.command.replace("%", "\\%")

    @property
    def job_name(self) -> str:
        return f"provision-{self.name}-{self.token}"

    @property
    def state_dir(self) -> str:
        return os.path.dirname(os.path.dirname(self.folder))

    @property
    def logs(self) -> str:
        """Outside `folder`, so that the job's output never prevents undoing its installation."""
        return os.path.join(self.state_dir, "logs", self.name)

    @property
    def slurm_output(self) -> str:
        return os.path.join(self.state_dir, f"{self.name}.slurm.out")

    @property
    def last_file(self) -> str:
        return os.path.join(self.logs, "last.json")

    def summary_file(self) -> Optional[str]:
        """Several accounts and homes publish in one folder."""
        mark = hashlib.sha1(dumps([self.target, self.folder])).hexdigest()[:8]
        return self.status_dir and os.path.join(self.status_dir, f"{os.geteuid()}.{self.name}.{mark}.json")

    def next_time(self, after: float) -> float:
        hour, minute = map(int, self.time.split(":"))
        today = datetime.datetime.fromtimestamp(after).replace(hour=hour, minute=minute, second=0, microsecond=0)
        moments = (time.mktime((today + datetime.timedelta(days)).timetuple()) for days in (0, 1, 2))
        return next(moment for moment in moments if moment > after)


class NewerFormat(Failure):
    """Unlike a damaged file, this one must not be replaced."""
