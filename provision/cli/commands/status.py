from __future__ import annotations

import contextlib
from dataclasses import asdict

import click

from provision.cli import job_text
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all, chosen_targets
from provision.cli.terminal import Line, Terminal
from provision.errors import InputError
from provision.inventory.ranges import fold
from provision.schedules.manage import Schedules
from provision.schedules.status import MemberStatus, TeamStatus, teams


@click.command("status")
@target_flags
def command(flags: Flags) -> Exit:
    """Show the team's nightly upkeep: each area, each member's job, and who still has to act.

    It reads what the members' jobs have published, so your own login is enough; without -l, only that one is used,
    if you are in the inventory. If there are findings, the exit code is 3.

    \b
    Example:
      provision status -l lead
    """
    inventory, names = chosen_or_all(flags)
    if flags.limit is None:
        with contextlib.suppress(InputError):
            names = chosen_targets(inventory, flags._replace(me=True)) or names
    context, surveys = CommandContext(flags, inventory, options_of(flags)), {}
    with context.connections() as pool:
        surveys = Schedules(pool, names).survey(with_team=True)
    found = teams(surveys, inventory)
    if flags.json:
        context.out.json({"teams": [asdict(team) for team in found], "unreachable": context.unreachable})
    for team in [] if flags.json else found:
        if team.findings or not flags.quiet:
            _print(context.out, team)
    return context.exit_code or (Exit.ATTENTION if any(team.findings for team in found) else Exit.DONE)


def _print(terminal: Terminal, team: TeamStatus) -> None:
    where = team.status_dir or "only your schedules: no status folder; set team_work or schedule_status_dir"
    terminal.line((fold(team.readers), "bold cyan"), "  ", (where, "dim"))
    for area in team.areas:
        counts = f"{area.scanned:,} scanned, {area.fixed:,} fixed"
        seen = f"by {area.scanned_by}, {job_text.ago(area.time, team.now)}"
        terminal.line("  ", (area.path, "bold"), "  ", counts, "  ", (seen, "dim"))
        rows: list[Line] = [
            [wrong.owner, (f"{wrong.entries:,} wrong", "red"), (f"seen by {wrong.seen_by}", "dim")]
            for wrong in area.wrong
        ]
        terminal.table(rows or [[("nothing is wrong", "green")]], indent="    ")
    terminal.line("  ", ("Schedules", "bold"))
    terminal.table([row for member in team.members for row in _rows(member, team.now)], indent="    ")
    if team.findings:
        terminal.line("  ", ("Findings", "bold magenta"))
        terminal.lines(["    ", finding] for finding in team.findings)
    to_do: list[Line] = [[_who(member), (text, "bold")] for member in team.members for text in member.commands]
    if to_do:
        terminal.line("  ", ("To run", "bold"))
        terminal.table(to_do, indent="    ")


def _who(member: MemberStatus) -> str:
    return member.login if member.user in (None, member.login) else f"{member.user} ({member.login})"


def _rows(member: MemberStatus, now: float) -> list[Line]:
    has_several_homes = len({job.target for job in member.jobs}) > 1
    rows: list[Line] = [
        [
            _who(member),
            f"{job.name} on {job.target.rpartition('@')[2]}" if has_several_homes else job.name,
            *job_text.last_run(job.last_run, job.exit, now),
            job_text.state(job.state, job.reason),
        ]
        for job in member.jobs
    ]
    return rows or [[_who(member), ("none seen", "dim")]]
