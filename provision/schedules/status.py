"""Who still has to act, from what each member's account has published. Each finding stands under one person."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from provision.agent.filesystem import is_within
from provision.agent.schedules.schedule import add_command, is_overdue
from provision.agent.schedules.summary import CHAIN_TASK, TEAM_TASK, Area, Summary, Trouble
from provision.agent.shared_walk.area_report import AreaReport
from provision.agent.team.newest import Published
from provision.agent.team.report import MemberReport
from provision.agent.upkeep.amounts import over_limit_text
from provision.inventory.model import Inventory
from provision.inventory.ranges import fold
from provision.schedules.area_question import has_left
from provision.schedules.area_status import AreaStatus, area_status
from provision.schedules.inspection import InstalledSchedule, ScheduleListing
from provision.schedules.rollout import LEFT, NEVER, UPDATE, publish_command, rollout_of

_NIGHTLY, _UPDATE_JOB, _USUAL_TIME = "nightly", "team-update", "03:00"
_NAMED_FOLDERS = 3


@dataclass(frozen=True)
class JobStatus:
    name: str
    target: str
    state: str  # waiting, running, overdue, stopped or unknown
    reason: str
    last_run: float | None
    exit: int | None
    troubles: list[str]


@dataclass(frozen=True)
class Finding:
    text: str
    commands: list[str]  # which clear it, and which no earlier finding of that person has given


@dataclass
class MemberStatus:
    login: str
    user: str | None  # in the inventory
    rollout: str = NEVER
    revision: int | None = None
    applied: float | None = None
    follow: bool = False
    detail: str = ""  # about the rollout
    update_with: str = ""  # the command that makes them current
    jobs: list[JobStatus] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # but for the rollout
    commands: list[str] = field(default_factory=list)


@dataclass
class ReleaseStatus:
    folder: str
    revision: int
    time: float
    publisher: str
    message: str


@dataclass
class TeamStatus:
    """One status folder, as the targets in `readers` see it."""

    status_dir: str | None
    readers: list[str]
    now: float
    release: ReleaseStatus | None
    areas: list[AreaStatus] = field(default_factory=list)
    usage: list[AreaReport] = field(default_factory=list)
    members: list[MemberStatus] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # all the reasons for exit 3
    for_maintainers: list[str] = field(default_factory=list)  # those that are no one member's


def teams(surveys: Mapping[str, ScheduleListing], inventory: Inventory) -> list[TeamStatus]:
    alike: dict[tuple[str | None, str | None], dict[str, ScheduleListing]] = {}
    for name, survey in surveys.items():
        alike.setdefault((inventory.target(name).cluster or name, survey.status_dir), {})[name] = survey
    return [_TeamStatusBuilder(readers, inventory).build() for readers in alike.values()]


class _TeamStatusBuilder:
    def __init__(self, readers: Mapping[str, ScheduleListing], inventory: Inventory) -> None:
        self._readers, self._inventory = readers, inventory
        self._first, reader = next(iter(readers.values())), next(iter(readers))
        self._cluster = inventory.target(reader).cluster
        self._is_sandbox = "provision_sandbox" in inventory.variables(reader)
        self._release: Published | None = next((one.release for one in readers.values() if one.release), None)
        shown = ReleaseStatus(*self._release[:5]) if self._release else None
        self._team = TeamStatus(self._first.status_dir, list(readers), self._first.now, shown)
        self._members: dict[str, MemberStatus] = {}
        self._targets: dict[str, list[str]] = {}  # by login
        self._scans: dict[str, list[tuple[str, Area]]] = {}  # by path, with who scanned
        self._over_limit: set[str] = set()  # folders; each is said once, and not by every job that has noticed
        self._scanning_jobs: dict[tuple[str, str], str] = {}  # by login and path

    def _author(self, owner: str, target: str) -> str:
        """All of the sandbox's accounts are one user, so there a file's owner tells nothing."""
        is_known = self._is_sandbox and target in self._inventory.targets
        return self._inventory.login(target) or owner if is_known else owner

    def _member(self, login: str) -> MemberStatus:
        return self._members.setdefault(login, MemberStatus(login, None))

    def _for_maintainers(self, text: str) -> None:
        if text not in self._team.for_maintainers[-1:]:
            self._team.findings.append(text)
            self._team.for_maintainers.append(text)

    def _find(self, member: MemberStatus, sentence: str, text: str, commands: Sequence[str] = ()) -> None:
        """`sentence` names the person. `text` is for the line below their name."""
        if member.rollout != LEFT and all(text != finding.text for finding in member.findings):
            new = [command for command in commands if command not in member.commands]
            member.findings.append(Finding(text, new))
            member.commands += new
            self._team.findings.append(sentence)

    def build(self) -> TeamStatus:
        self._add_people()
        self._add_rollouts()
        self._add_usage()
        own = {(self._author(survey.login, name), name) for name, survey in self._readers.items()}
        for name, survey in self._readers.items():
            member = self._member(self._author(survey.login, name))
            for schedule in survey.schedules:
                self._add_job(member, name, schedule)
        self._read_status_dir(own)
        readers = {login for login, _ in own}
        self._team.areas = [area_status(path, self._scans[path], readers) for path in sorted(self._scans)]
        for area in self._team.areas:
            for wrong in (one for one in area.wrong if not one.owner.isdigit() or one.owner in self._targets):
                self._add_wrong_entries(self._member(wrong.owner), wrong.entries, area.path, wrong.seen_by)
        self._add_left_entries()
        self._team.members = sorted(self._members.values(), key=lambda member: member.user or member.login)
        return self._team

    def _add_people(self) -> None:
        published = set(self._release.targets if self._release else ())
        for name, target in self._inventory.targets.items():
            is_here = (self._cluster and target.cluster == self._cluster) or name in published
            if is_here and (self._first.status_dir or self._release) and (login := self._inventory.login(name)):
                member = self._member(login)
                member.user = target.user
                member.rollout = LEFT if has_left(self._inventory, name) else NEVER
                self._targets.setdefault(login, []).append(name)

    def _add_rollouts(self) -> None:
        reports: dict[str, list[MemberReport]] = {}
        for published in self._first.reports:
            if (report := published.summary) is None:
                self._ignore(published.owner, published.file, published.refused)
            elif report.target in self._targets.get(login := self._author(published.owner, report.target), ()):
                reports.setdefault(login, []).append(
                    report._replace(applied=report.applied and min(report.applied, published.written))
                )
        if self._first.release_error and not self._release:
            self._for_maintainers(self._first.release_error)
        may_join, unpublished = set(self._release.targets if self._release else ()), []
        for login, member in list(self._members.items()):
            rollout = rollout_of(reports.get(login, []), self._release)
            member.revision, member.applied, member.follow = rollout.revision, rollout.applied, rollout.follow
            if member.rollout == LEFT or login not in self._targets:
                continue
            member.rollout, member.detail = rollout.state, rollout.detail
            if rollout.for_maintainers:
                self._for_maintainers(rollout.for_maintainers)
            if self._release and may_join.isdisjoint(self._targets[login]):
                unpublished.append(member.user or login)
            elif rollout.command or rollout.detail:
                member.update_with, member.commands = rollout.command, list(filter(None, [rollout.command]))
                self._team.findings.append(f"{login} {rollout.sentence}")
        if self._release and unpublished:
            command = publish_command(self._release)
            self._for_maintainers(f"the newest release doesn't have {fold(unpublished)}; run: {command}")

    def _add_usage(self) -> None:
        for problem in filter(None, (one.limits_error for one in self._readers.values())):
            self._for_maintainers(problem)
        for answer in filter(None, (one.walks for one in self._readers.values())):
            self._team.usage += answer.areas
            for file, owner, reason in answer.refused:
                self._ignore(owner, file, reason)
        for area in self._team.usage:
            for over in (one for one in area.forecasts if one.used > one.limit):
                path = os.path.join(area.path, over.path).rstrip("/")
                self._over_limit.add(path)
                self._for_maintainers(over_limit_text(path, over.unit, over.used, over.limit))

    def _add_left_entries(self) -> None:
        """Only the site's administrators can change those, and it is for the lead to ask them."""
        counts = {(area.path, one.owner): one.entries for area in self._team.areas for one in area.wrong}
        counts.update({(area.path, one.owner): one.wrong for area in self._team.usage for one in area.left})
        for (path, owner), entries in counts.items():
            member = self._members.get(owner)
            if entries and (member.rollout == LEFT if member else owner.isdigit()):
                who = f"{owner}, who has left," if member else f"the deleted account {owner}"
                remedy = (
                    "for a list to send to the site's administrators, run: provision status --left-entries left.txt"
                )
                self._for_maintainers(f"{who} owns {entries:,} wrong entries in {path}; {remedy}")

    def _ignore(self, owner: str, file: str, reason: str) -> None:
        sentence = f"{owner}'s {file} is ignored: {reason}"
        if owner in self._targets and self._member(owner).rollout != LEFT:
            # With no command: a teammate may have moved any file of theirs to this name.
            self._find(self._member(owner), sentence, f"{file} in the status folder is ignored: {reason}")
        else:
            self._for_maintainers(sentence)

    def _read_status_dir(self, own: set[tuple[str, str]]) -> None:
        if self._first.board_error:
            self._for_maintainers(self._first.board_error)
        for published in self._first.board:
            if (summary := published.summary) is None:
                self._ignore(published.owner, published.file, published.refused)
            elif (login := self._author(published.owner, summary.target), summary.target) not in own:
                self._add_job(self._member(login), summary.target, _as_published(summary, self._first.now))

    def _add_job(self, member: MemberStatus, target: str, schedule: InstalledSchedule) -> None:
        last, name = schedule.last, schedule.name
        # The member's report says the rest, and an update by hand clears it there at once.
        own = [trouble for trouble in last.troubles if trouble.task != TEAM_TASK] if last else []
        troubles = [_trouble(one) for one in own if one.task != CHAIN_TASK and not self._is_shared_limit(member, one)]
        if last and last.ended is None and schedule.state != "running":
            troubles.append("its last run never finished")
        started, code = (last.started, last.exit) if last else (None, None)
        member.jobs.append(JobStatus(name, target, schedule.state, schedule.reason, started, code, troubles))
        if schedule.state in ("stopped", "overdue", "unknown"):
            again = UPDATE if name == _UPDATE_JOB else add_command(schedule.playbook, schedule.at or _USUAL_TIME, name)
            commands, reason = [] if schedule.state == "unknown" else [again], schedule.reason
            if schedule.state == "stopped" and schedule.via == "sbatch" and _has_broken_chain(last):
                # The run tells the team that it is repaired.
                commands = [add_command(schedule.playbook, schedule.at, name, "scrontab"), _run_command(name)]
                reason = reason.removesuffix(f": {commands[0]}")
            text = f"schedule {name} is {schedule.state}: {reason}"
            self._find(member, f"{member.login}'s {text}", text, commands)
        for text in (f"schedule {name}: {trouble}" for trouble in troubles):
            self._find(member, f"{member.login}'s {text}", text, [_run_command(name)])
        for area in last.areas if last else []:
            self._scans.setdefault(area.path, []).append((member.login, area))
            self._scanning_jobs[member.login, area.path] = name

    def _is_shared_limit(self, member: MemberStatus, trouble: Trouble) -> bool:
        """If so, it is said once, and to the maintainers: running the job again would not clear it."""
        path = trouble.over_limit
        if not (path and any(is_within(path, area.path) for area in self._team.usage)):
            return False
        if path not in self._over_limit:
            self._over_limit.add(path)
            counted = f"the job of {member.login}, which also counts their closed folders"
            self._for_maintainers(f"{path} is over its limit, according to {counted}")
        return True

    def _add_wrong_entries(self, member: MemberStatus, entries: int, path: str, seen_by: str) -> None:
        """A job's run fixes them and tells the team so. A sync by hand would leave the finding until the night."""
        job = self._scanning_jobs.get((member.login, path))
        commands = [_run_command(job or _NIGHTLY)]
        if job is None and all(one.name != _NIGHTLY for one in member.jobs):
            variables = (
                self._inventory.variables(self._targets[member.login][0]) if member.login in self._targets else {}
            )
            is_in_release = member.update_with and variables.get("nightly_at")
            commands[:0] = [] if is_in_release else [add_command(f"{_NIGHTLY}.yml", _USUAL_TIME, _NIGHTLY)]
        if self._targets and member.login not in self._targets:
            commands, seen_by = [], f"{seen_by}; not in the inventory"
        text = f"owns {entries:,} wrong entries in {path}"
        self._find(member, f"{member.login} {text}", f"{text} (seen by {seen_by}){self._where(member, path)}", commands)

    def _where(self, member: MemberStatus, path: str) -> str:
        rows = [
            row for area in self._team.usage if area.path == path for row in area.wrong if row.owner == member.login
        ]
        named = [f"{row.entries:,} {'at its top' if row.folder == '.' else f'in {row.folder}'}" for row in rows]
        return f": {', '.join(named[:_NAMED_FOLDERS])}" + ", ..." * (len(named) > _NAMED_FOLDERS) if named else ""


def _run_command(schedule: str) -> str:
    return shlex.join(["provision", "schedule", "run", schedule, "--me"])


def _trouble(trouble: Trouble) -> str:
    task, kind, message, _ = trouble
    return f"'{task}' {'failed' if kind == 'failed' else 'needs attention'}" + (f": {message}" if message else "")


def _has_broken_chain(summary: Summary | None) -> bool:
    return summary is not None and any(trouble.task == CHAIN_TASK for trouble in summary.troubles)


def _as_published(summary: Summary, now: float) -> InstalledSchedule:
    if _has_broken_chain(summary):
        state, reason = "stopped", "the next job could not be submitted; if compute nodes can't submit jobs here, run"
    elif is_overdue(summary.via, summary.since, now):
        state, reason = "overdue", f"{'cron' if summary.via == 'cron' else 'Slurm'} has not started it in time"
    else:
        state, reason = "running" if summary.ended is None else "waiting", ""
    return InstalledSchedule(summary.name, state, reason, summary.playbook, summary.at, via=summary.via, last=summary)
