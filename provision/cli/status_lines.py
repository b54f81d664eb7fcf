"""A team's status on the screen: one row for each person, and below it what only they can put right."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator

from provision.cli import job_text
from provision.cli.terminal import Line, Span, Terminal
from provision.inventory.ranges import fold
from provision.schedules.status import MemberStatus, TeamStatus

_STYLES = {
    "current": "green",
    "behind": "yellow",
    "drifted": "magenta",
    "failed": "bold red",
    "never": "yellow",
    "left": "dim",
}


def print_team(terminal: Terminal, team: TeamStatus) -> None:
    where = team.status_dir or "only your schedules: no status folder; set team_work or schedule_status_dir"
    terminal.line((fold(team.readers), "bold cyan"), "  ", (where, "dim"))
    if release := team.release:
        counts = Counter(
            member.rollout for member in team.members if member.user or member.update_with or member.revision
        )
        tally = ", ".join(f"{counts[state]} {state}" for state in _STYLES if counts[state])
        about = f"by {release.publisher}, {_day(release.time)}" + f": {release.message}" * bool(release.message)
        terminal.line("  ", (f"Release {release.revision}", "bold"), f" {about}  ", (tally, "dim"))
    for area in team.areas:
        counted = f"{area.scanned:,} scanned, {area.fixed:,} fixed"
        seen = f"by {area.scanned_by}, {job_text.ago(area.time, team.now)}"
        terminal.line("  ", (area.path, "bold"), "  ", counted, "  ", (seen, "dim"))
    terminal.lines(["  ", (text, "bold magenta")] for text in team.for_maintainers)
    has_releases = bool(release) or any(member.revision for member in team.members)
    rows = terminal.aligned([_row(member, team.now, has_releases) for member in team.members], indent="  ")
    terminal.lines(line for member, row in zip(team.members, rows, strict=True) for line in (row, *_below(member)))


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def _row(member: MemberStatus, now: float, has_releases: bool) -> Line:
    who = member.login if member.user in (None, member.login) else f"{member.user} ({member.login})"
    if not has_releases:
        return [who, ("left", "dim") if member.rollout == "left" else _jobs(member, now)]
    state, day = (member.rollout, _STYLES[member.rollout]), _day(member.applied) if member.applied else "-"
    row: list[Span] = [who, state, str(member.revision or "-"), day]
    if member.rollout == "left":
        return row
    # Somebody who has never joined has no job, and their command is long.
    last: list[Span] = [(member.update_with, "bold")] if member.update_with else []
    return [*row, *([_jobs(member, now)] if member.jobs or member.revision else []), *last]


def _jobs(member: MemberStatus, now: float) -> Span:
    """The one that needs attention, or else the one that ran last."""
    if not member.jobs:
        return ("no job has reported", "dim")
    job = max(
        member.jobs, key=lambda job: (job.state not in ("waiting", "running") or bool(job.troubles), job.last_run or 0)
    )
    when = "has not run yet" if job.last_run is None else f"ran {job_text.ago(job.last_run, now)}"
    text = f"{job.name} {when if job.state == 'waiting' else f'is {job.state}'}"
    others = len(member.jobs) - 1
    return (text + f" (+{others})" * bool(others), "red" if job.troubles or job.reason else "dim")


def _below(member: MemberStatus) -> Iterator[Line]:
    if member.detail:
        yield ["      ", (member.detail, "magenta")]
    for finding in member.findings:
        yield ["      ", (finding.text, "magenta"), "  ", ("; ".join(finding.commands), "bold")]
