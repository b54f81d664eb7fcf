from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from typing import Any

import click

from provision.agent.team.manifest import DEFAULT_PLAYBOOK
from provision.cli import tab_completion
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_targets, open_inventory
from provision.cli.terminal import Line, Terminal, counted
from provision.engine.batch import ConnectionLost
from provision.engine.magic_variables import EarlyMagic
from provision.errors import InputError, ProvisionError, Unreachable
from provision.inventory.ranges import fold_to
from provision.playbook.files import find_playbook
from provision.playbook.plays import load_playbook
from provision.source.project import current_project
from provision.team.draft import draft_for, publishers
from provision.team.publish import Publication, Publisher, PublishRequest
from provision.team.secrets import VAULT_REFUSAL

_SHOWN_CHANGES = 30


@click.command("publish")
@click.argument("playbook", required=False, shell_complete=tab_completion.playbooks)
@click.option("-m", "--message", default="", metavar="TEXT", help="A note that members see when they update.")
@click.option(
    "--to",
    "folder",
    metavar="FOLDER",
    help="The folder for releases on the cluster. Default: the one used last time, or .provision in the team area.",
)
@click.option("-C", "--check", is_flag=True, help="Publish nothing; check the project, and show what has changed.")
@click.option("--python", metavar="PATH", help="The Python that members use for provision, or `conda` to make one.")
@click.option("--new-key", is_flag=True, help="Sign with a new key. Use this if you have lost your key.")
@target_flags
def command(flags: Flags, playbook: str | None, **given: Any) -> Exit:
    """Check this project, and put PLAYBOOK on the team's storage as a numbered release, for members to join.

    It logs in to your own account on each of your clusters, or only on those that -l names. The default PLAYBOOK is
    onboarding.yml.

    \b
    Example:
      provision publish -m "Add the data link" -l lead@alpha
    """
    project, request = current_project(), PublishRequest(playbook is not None, **given)
    if project.release:
        raise InputError("there is no inventory/ here; publish from the folder of the team's project")
    project.vault_refusal = VAULT_REFUSAL
    options = options_of(flags, journal=False)
    magic = EarlyMagic(options, lambda: open_inventory(flags))
    loaded = load_playbook(find_playbook(playbook or DEFAULT_PLAYBOOK), options.extra_vars, magic)
    inventory = open_inventory(flags)
    chosen = chosen_targets(inventory, flags._replace(me=flags.me or flags.limit is None)) or []
    drafts = {name: draft_for(name, loaded, inventory, options) for name in publishers(inventory, chosen)}
    context, done, errors = CommandContext(flags, inventory, options), dict[str, Publication](), dict[str, str]()
    with context.connections() as pool:

        def publish(name: str) -> None:
            try:
                done[name] = Publisher(pool, drafts[name], request).publish()
            except (Unreachable, ConnectionLost):
                raise
            except ProvisionError as error:
                errors[name] = str(error)

        pool.each_target(drafts, publish, finish=True)
    published = [done[name] for name in drafts if name in done]
    for name, message in errors.items():
        Terminal(sys.stderr).error(f"{name}: {message}")
    for warning in (warning for publication in published for warning in publication.warnings):
        Terminal(sys.stderr).warning(warning)
    if flags.json:
        releases = [{**one._asdict(), "changes": [change._asdict() for change in one.changes]} for one in published]
        context.out.json(
            {"check": request.check, "releases": releases, "errors": errors, "unreachable": context.unreachable}
        )
    for publication in [] if flags.json or flags.quiet else published:
        _print(context.out, publication, request.check, flags.verbose > 0)
    return Exit.FAILED if errors and not context.was_interrupted else context.exit_code


def _print(terminal: Terminal, release: Publication, is_preview: bool, is_verbose: bool) -> None:
    if not release.is_new:
        terminal.line((release.cluster, "bold cyan"), f"  nothing has changed, so release {release.revision} stays")
    else:
        verb = "would publish" if is_preview else "published"
        about = f"{counted(len(release.members), 'member')}, {release.size / 1e6:.1f} MB, Python: {release.python}"
        terminal.line((release.cluster, "bold cyan"), f"  {verb} release {release.revision}  ", (about, "dim"))
        terminal.table(list(_change_rows(release, is_verbose)), indent="  ")
    if not (is_preview and release.is_new):
        terminal.line("To join, each member runs:  ", (shlex.quote(release.join), "bold"))
    if release.is_new and not release.is_first and not is_preview:
        trust = f" --trust {release.new_fingerprint}" if release.new_fingerprint else ""
        terminal.line("Those who have joined run:  ", (f"provision update{trust}", "bold"))
    if is_verbose and release.join_sha256:
        terminal.line(("The SHA-256 of that script is " + release.join_sha256, "dim"))


def _change_rows(release: Publication, is_verbose: bool) -> Iterator[Line]:
    shown = release.changes if is_verbose else release.changes[:_SHOWN_CHANGES]
    for change in shown:
        whom = "everyone" if change.users == release.members else fold_to(60, change.users)
        name = change.name if change.kind == "setting" or " " in change.name else f"{change.kind} {change.name}"
        yield [(change.verb, "yellow"), name, (whom, "cyan")]
    if rest := len(release.changes) - len(shown):
        yield [(f"and {rest:,} more; -v shows them", "dim")]
