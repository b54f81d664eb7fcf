"""Who still has to act, from what each member's job has published.

Only its owner can fix an entry, so a member is trusted about their own entries and their own job. What they report
about others is shown under their name, until that other person, or the reader, has scanned again.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from provision.agent.schedules.schedule import NAME_PATTERN, is_overdue
from provision.agent.schedules.summary import Area, Summary
from provision.inventory.model import Inventory
from provision.schedules.inspection import InstalledSchedule, ScheduleListing

_SAME_NIGHT_SECONDS = 36 * 3600
_NIGHTLY, _USUAL_TIME = "nightly.yml", "03:00"


@dataclass(frozen=True)
class WrongEntries:
    owner: str
    entries: int
    seen_by: str
    time: float


@dataclass(frozen=True)
class AreaStatus:
    path: str
    scanned: int
    scanned_by: str
    time: float
    fixed: int  # by all members, in the latest night
    wrong: list[WrongEntries]


@dataclass(frozen=True)
class JobStatus:
    name: str
    target: str
    state: str  # waiting, running, overdue, stopped or unknown
    reason: str
    last_run: float | None
    exit: int | None
    troubles: list[str]


@dataclass
class MemberStatus:
    login: str
    user: str | None  # in the inventory
    jobs: list[JobStatus] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


@dataclass
class TeamStatus:
    """One status folder, as the targets in `readers` see it."""

    status_dir: str | None
    readers: list[str]
    now: float
    areas: list[AreaStatus]
    members: list[MemberStatus]
    findings: list[str]  # the reasons for exit 3


def teams(surveys: Mapping[str, ScheduleListing], inventory: Inventory) -> list[TeamStatus]:
    alike: dict[tuple[str | None, str | None], dict[str, ScheduleListing]] = {}
    for name, survey in surveys.items():
        alike.setdefault((inventory.target(name).cluster or name, survey.status_dir), {})[name] = survey
    return [_TeamStatusBuilder(readers, inventory).team() for readers in alike.values()]


class _TeamStatusBuilder:
    def __init__(self, readers: Mapping[str, ScheduleListing], inventory: Inventory) -> None:
        self._readers, self._inventory = readers, inventory
        self._first = next(iter(readers.values()))
        self._cluster = inventory.target(next(iter(readers))).cluster
        self._is_sandbox = bool(self._cluster and inventory.clusters[self._cluster].sandbox is not None)
        self._members: dict[str, MemberStatus] = {}
        self._scans: dict[str, list[tuple[str, Area]]] = {}  # by path, with who scanned
        self._findings: list[str] = []

    def _account(self, target: str) -> str:
        account = self._inventory.variables(target).get("ansible_user", "")
        return str(getattr(account, "spelling", account))

    def _author(self, owner: str, target: str) -> str:
        """All of the sandbox's accounts are one user, so there a file's owner tells nothing."""
        return self._account(target) or owner if self._is_sandbox and target in self._inventory.targets else owner

    def _member(self, login: str) -> MemberStatus:
        return self._members.setdefault(login, MemberStatus(login, None))

    def team(self) -> TeamStatus:
        for name, target in self._inventory.targets.items():
            if self._cluster and target.cluster == self._cluster and self._first.status_dir and self._account(name):
                self._member(self._account(name)).user = target.user
        own = {(self._author(survey.login, name), name) for name, survey in self._readers.items()}
        for name, survey in self._readers.items():
            member = self._member(self._author(survey.login, name))
            for schedule in survey.schedules:
                self._add_job(member, name, schedule)
        self._read_status_dir(own)
        readers = {login for login, _ in own}
        areas = [_area_status(path, self._scans[path], readers) for path in sorted(self._scans)]
        for area in areas:
            for wrong in area.wrong:
                self._findings.append(f"{wrong.owner} owns {wrong.entries:,} wrong entries in {area.path}")
                member = self._member(wrong.owner)
                member.commands.insert(0, "provision run perm-sync.yml --me")
                member.commands += [] if member.jobs else [_add_command(_NIGHTLY, _USUAL_TIME, "nightly")]
        for member in self._members.values():
            member.commands = list(dict.fromkeys(member.commands))
        members = sorted(self._members.values(), key=lambda member: member.user or member.login)
        return TeamStatus(self._first.status_dir, list(self._readers), self._first.now, areas, members, self._findings)

    def _read_status_dir(self, own: set[tuple[str, str]]) -> None:
        self._findings += filter(None, [self._first.board_error])
        for published in self._first.board:
            if (summary := published.summary) is None:
                self._findings.append(f"{published.owner}'s {published.file} is ignored: {published.refused}")
            elif (login := self._author(published.owner, summary.target), summary.target) not in own:
                self._add_job(self._member(login), summary.target, _as_published(summary, self._first.now))

    def _add_job(self, member: MemberStatus, target: str, schedule: InstalledSchedule) -> None:
        last = schedule.last
        troubles = [_trouble(*trouble) for trouble in last.troubles] if last else []
        if last and last.ended is None and schedule.state != "running":
            troubles.append("its last run never finished")
        started, code = (last.started, last.exit) if last else (None, None)
        member.jobs.append(JobStatus(schedule.name, target, schedule.state, schedule.reason, started, code, troubles))
        if schedule.state in ("stopped", "overdue", "unknown"):
            self._findings.append(f"{member.login}'s schedule {schedule.name} is {schedule.state}: {schedule.reason}")
        if schedule.state in ("stopped", "overdue"):
            member.commands.append(_add_command(schedule.playbook, schedule.at, schedule.name))
        self._findings += [f"{member.login}'s schedule {schedule.name}: {trouble}" for trouble in troubles]
        if last and (any(item.kind == "failed" for item in last.troubles) or last.ended is None) and troubles:
            member.commands.append(shlex.join(["provision", "schedule", "run", schedule.name, "--me"]))
        for area in last.areas if last else []:
            self._scans.setdefault(area.path, []).append((member.login, area))


def _trouble(task: str, kind: str, message: str) -> str:
    return f"'{task}' {'failed' if kind == 'failed' else 'needs attention'}" + (f": {message}" if message else "")


def _as_published(summary: Summary, now: float) -> InstalledSchedule:
    if is_overdue(summary.via, summary.since, now):
        state, reason = "overdue", f"{'cron' if summary.via == 'cron' else 'Slurm'} has not started it in time"
    else:
        state, reason = "running" if summary.ended is None else "waiting", ""
    return InstalledSchedule(summary.name, state, reason, summary.playbook, summary.at, via=summary.via, last=summary)


def _add_command(playbook: str, at: str, name: str) -> str:
    """People will paste this, and a teammate wrote its parts, so it holds only plain words."""
    playbook = playbook if re.fullmatch(NAME_PATTERN, playbook) else "PLAYBOOK"
    named = [] if playbook.rpartition(".")[0] == name else ["--name", name]
    return shlex.join(["provision", "schedule", "add", playbook, "--at", at or _USUAL_TIME, *named, "--me"])


def _area_status(path: str, scans: list[tuple[str, Area]], readers: set[str]) -> AreaStatus:
    scans = sorted(scans, key=lambda scan: scan[1].time)
    recent = [scan for scan in scans if scans[-1][1].time - scan[1].time < _SAME_NIGHT_SECONDS]
    by, shown = ([scan for scan in recent if scan[0] in readers] or recent)[-1]
    wrong = {claim.owner: claim for claim in _standing_claims(scans, recent, readers)}
    ranked = sorted(wrong.values(), key=lambda claim: (-claim.entries, claim.owner))
    return AreaStatus(path, shown.scanned, by, shown.time, sum(area.fixed for _, area in recent), ranked)


def _standing_claims(
    scans: list[tuple[str, Area]], recent: list[tuple[str, Area]], readers: set[str]
) -> Iterator[WrongEntries]:
    """Least trusted first: others' before the reader's own, and older before newer."""
    believed = [scan for scan in recent if scan[0] not in readers] + [scan for scan in scans if scan[0] in readers]
    for login, area in believed:
        for owner, entries in area.foreign.items():
            later = (other for who, other in scans if who in (owner, *readers) and other.time > area.time)
            if entries and next(later, None) is None:
                yield WrongEntries(owner, entries, login, area.time)
