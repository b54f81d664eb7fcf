from __future__ import annotations

import contextlib
import os
from dataclasses import asdict, replace

import click

from provision.agent.shared_walk.owner_lists import MAX_LINES
from provision.agent.system.typed_json import to_json
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.left_entries import is_left_entries_text, left_entries_text
from provision.cli.selection import chosen_or_all, chosen_targets
from provision.cli.status_lines import print_team
from provision.errors import InputError
from provision.schedules.manage import LISTED_ENTRIES, Schedules
from provision.schedules.status import teams
from provision.source.output_files import require_writable, save


@click.command("status")
@click.option("--html", metavar="FILE", help="Also write one page with all of it, to send to the team.")
@click.option("--left-entries", metavar="FILE", help="Also list what people who have left own, for the administrators.")
@target_flags
def command(flags: Flags, html: str | None, left_entries: str | None) -> Exit:
    """Show who has the newest release, who has to run which command, and what has grown in the team's folders.

    It reads what the members' accounts have published, so your own login is enough. If you are in the inventory and
    don't give -l, it logs in only as you. It changes nothing. If anything needs attention, the exit code is 3.

    \b
    Examples:
      provision status -l lead
      provision status --html status.html
    """
    if html and left_entries and os.path.realpath(html) == os.path.realpath(left_entries):
        raise InputError(f"--html and --left-entries both name {html}; give each a file of its own")
    if html is not None:
        require_writable(html, "a page", lambda start: start.lower().startswith(b"<!doctype html"))
    if left_entries is not None:
        require_writable(left_entries, "such a list", is_left_entries_text)
    inventory, names = chosen_or_all(flags)
    if flags.limit is None:
        with contextlib.suppress(InputError):
            names = chosen_targets(inventory, flags._replace(me=True)) or names
    context, surveys = CommandContext(flags, inventory, options_of(flags)), {}
    with context.connections() as pool:
        surveys = Schedules(pool, names).survey(True, MAX_LINES if left_entries else LISTED_ENTRIES)
    found, written = teams(surveys, inventory), []
    # With nothing read, an earlier file is worth more than an empty one.
    if html and surveys:
        from provision.cli.status_page.page import render_page

        public = teams({name: survey.public() for name, survey in surveys.items()}, inventory)
        save(html, render_page(public, context.unreachable).encode())
        written.append(html)
    is_unlisted = left_entries and not any(team.areas or team.usage for team in found)
    if is_unlisted:
        context.messages.warning(f"{left_entries} was not written, as no job has reported on an area yet")
    elif left_entries:
        save(left_entries, left_entries_text(found).encode())
        written.append(left_entries)
    if flags.json:
        documents = [{**asdict(replace(team, usage=[])), "usage": to_json(team.usage)} for team in found]
        context.out.json({"teams": documents, "unreachable": context.unreachable})
    else:
        for team in (team for team in found if team.findings or not flags.quiet):
            print_team(context.out, team, flags.verbosity > 0)
        context.out.lines([] if flags.quiet else [["Written to ", (path, "bold")] for path in written])
    return context.exit_code or (Exit.ATTENTION if is_unlisted or any(team.findings for team in found) else Exit.DONE)
