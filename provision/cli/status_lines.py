"""A team's status on the screen: one row for each person, and below it what only they can put right."""

from __future__ import annotations

from collections.abc import Iterator

from provision.cli import job_text, member_text
from provision.cli.terminal import Line, Span, Terminal
from provision.cli.usage_lines import usage_lines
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


def print_team(terminal: Terminal, team: TeamStatus, is_verbose: bool) -> None:
    where = team.status_dir or "only your schedules: no status folder; set team_work or schedule_status_dir"
    terminal.line((fold(team.readers), "bold cyan"), "  ", (where, "dim"))
    if release := team.release:
        tally = ", ".join(f"{count} {state}" for state, count in member_text.tally(team).items())
        about = f"by {release.publisher}, {job_text.day(release.time)}" + f": {release.message}" * bool(release.message)
        terminal.line("  ", (f"Release {release.revision}", "bold"), f" {about}  ", (tally, "dim"))
    terminal.lines(_areas(team, is_verbose))
    terminal.lines(["  ", (text, "bold magenta")] for text in team.for_maintainers)
    has_releases = member_text.has_releases(team)
    rows = terminal.aligned([_row(member, team.now, has_releases) for member in team.members], indent="  ")
    terminal.lines(line for member, row in zip(team.members, rows, strict=True) for line in (row, *_below(member)))


def _areas(team: TeamStatus, is_verbose: bool) -> Iterator[Line]:
    synced = {area.path: area for area in team.areas}
    for path in sorted({*synced, *(area.path for area in team.usage)}):
        if area := synced.get(path):
            seen = f"by {area.scanned_by}, {job_text.ago(area.time, team.now)}"
            yield ["  ", (path, "bold"), f"  {area.scanned:,} scanned, {area.fixed:,} fixed  ", (seen, "dim")]
        for usage in (usage for usage in team.usage if usage.path == path):
            if not area or area.time != usage.time:
                seen = f"measured by {usage.walked_by}, {job_text.ago(usage.time, team.now)}"
                yield ["    ", (seen, "dim")] if area else ["  ", (path, "bold"), "  ", (seen, "dim")]
            yield from usage_lines(usage, team.now, is_verbose)


def _row(member: MemberStatus, now: float, has_releases: bool) -> Line:
    who = member_text.who(member)
    if not has_releases:
        return [who, ("left", "dim") if member.rollout == "left" else _jobs(member, now)]
    state, day = (member.rollout, _STYLES[member.rollout]), job_text.day(member.applied) if member.applied else "-"
    row: list[Span] = [who, state, str(member.revision or "-"), day]
    if member.rollout == "left":
        return row
    # Somebody who has never joined has no job, and their command is long.
    last: list[Span] = [(member.update_with, "bold")] if member.update_with else []
    return [*row, *([_jobs(member, now)] if member.jobs or member.revision else []), *last]


def _jobs(member: MemberStatus, now: float) -> Span:
    text, is_wrong = member_text.jobs(member, lambda moment: job_text.ago(moment, now))
    return (text, "red" if is_wrong else "dim")


def _below(member: MemberStatus) -> Iterator[Line]:
    if member.detail:
        yield ["      ", (member.detail, "magenta")]
    for finding in member.findings:
        yield ["      ", (finding.text, "magenta"), "  ", ("; ".join(finding.commands), "bold")]
