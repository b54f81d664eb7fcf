from __future__ import annotations

import contextlib
from dataclasses import asdict

import click

from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all, chosen_targets
from provision.cli.status_lines import print_team
from provision.errors import InputError
from provision.schedules.manage import Schedules
from provision.schedules.status import teams


@click.command("status")
@target_flags
def command(flags: Flags) -> Exit:
    """Show one row for each person: which release they have, how their job did, and what they have to run.

    It reads what the members' accounts have published, so your own login is enough; without -l, only that one is used,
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
            print_team(context.out, team)
    return context.exit_code or (Exit.ATTENTION if any(team.findings for team in found) else Exit.DONE)
