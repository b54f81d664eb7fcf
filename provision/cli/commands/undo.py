from __future__ import annotations

import click

from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all
from provision.engine.history import RunHistory
from provision.source.project import current_project


@click.command("undo")
@click.argument("run", required=False)
@click.option("-C", "--check", is_flag=True, help="Change nothing; show what would be undone.")
@click.option("-D", "--diff", is_flag=True, help="Show how files change.")
@target_flags
def command(flags: Flags, run: str | None, check: bool, diff: bool) -> Exit:
    """Undo RUN, or each target's last run that changed something and is not yet undone.

    Commands, and files that were edited after the run, are not undone. They are listed, and the exit code is 3.

    \b
    Example:
      provision undo -l new_user --check
    """
    inventory, names = chosen_or_all(flags)
    context = CommandContext(flags, inventory, options_of(flags, check=check, diff=diff))
    with context.connections() as pool:
        RunHistory(pool, names).undo(run)
    if current_project().release and not check:
        from provision.team.member_project import announce_again

        announce_again(context.messages.warning)
    return context.conclude(run)
