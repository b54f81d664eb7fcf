from __future__ import annotations

import functools
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from provision.cli import tab_completion
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_targets, open_inventory
from provision.cli.terminal import Terminal
from provision.engine.magic_variables import EarlyMagic
from provision.engine.pruning import prune_key_of
from provision.engine.runner import PlannedPlay, plan, run_plays
from provision.engine.summary import RunSummary
from provision.errors import InputError
from provision.playbook.files import find_playbook
from provision.playbook.model import tasks_in
from provision.playbook.plays import Playbook, load_playbook
from provision.playbook.selection import Selection


@click.command("run")
@click.argument("playbooks", metavar="PLAYBOOK...", nargs=-1, required=True, shell_complete=tab_completion.playbooks)
@click.option("-C", "--check", is_flag=True, help="Change nothing; show what would change.")
@click.option("-D", "--diff", is_flag=True, help="Show how files change.")
@click.option("-t", "--tags", multiple=True, metavar="TAGS", help="Only tasks with these tags.")
@click.option("--skip-tags", multiple=True, metavar="TAGS", help="Skip tasks with these tags.")
@click.option("--start-at-task", metavar="NAME", help="Skip the tasks before this one.")
@click.option("--list-hosts", is_flag=True, help="List each play's targets, and stop.")
@click.option("--list-tasks", "--list-tags", is_flag=True, help="List each play's tasks and tags, and stop.")
@click.option("--syntax-check", is_flag=True, help="Check the playbook and its roles' variables, and stop.")
@click.option("--fail-on-change", is_flag=True, help="Exit with 3 if anything changes, or would change.")
@click.option("--force-handlers", is_flag=True, help="Run notified handlers even after a failure.")
@click.option("--prune", is_flag=True, help="Remove what earlier runs made and the playbook no longer asks for.")
@click.option("--no-undo", is_flag=True, help="Keep no undo journal, for example when the home is full.")
@target_flags
def command(flags: Flags, playbooks: tuple[str, ...], **given: Any) -> Exit:
    """Run PLAYBOOK, which is a path, a file in playbooks/, or a playbook that comes with provision.

    \b
    Examples:
      provision run onboarding.yml -l new_user
      provision run onboarding.yml --me --check --diff
    """
    selection = Selection(_tags(given["tags"]), _tags(given["skip_tags"]))
    playbook = " ".join(playbooks)
    as_given = {name: given[name] for name in ("check", "diff", "start_at_task", "force_handlers", "prune")}
    as_given["themselves"] = f"with: {shlex.join(['provision', 'run', *playbooks, '--me'])}"
    options = options_of(flags, playbook=playbook, journal=not given["no_undo"], selection=selection, **as_given)
    inventory_if = functools.cache(functools.partial(open_inventory, flags))  # takes whether it may be absent
    magic = EarlyMagic(options, lambda: inventory_if(given["syntax_check"]))

    def load(errors: list[InputError] | None = None) -> list[Playbook]:
        return [load_playbook(find_playbook(name), options.extra_vars, magic, errors) for name in playbooks]

    if given["syntax_check"]:
        from provision.cli.syntax_check import check_syntax

        return check_syntax(playbook, lambda errors: _as_one(load(errors)), options, flags)
    each = load()
    loaded = _as_one(each)
    options = replace(options, prune_keys_by_play=[prune_key_of(one.path) for one in each for _ in one.plays])
    inventory = inventory_if(loaded.is_local)
    planned = plan(loaded, inventory, chosen_targets(inventory, flags), options)
    if given["list_hosts"] or given["list_tasks"]:
        return _list(planned, given["list_hosts"], selection if given["list_tasks"] else None, flags)
    context = CommandContext(flags, inventory, options)
    with context.pool() as pool:
        run_plays(planned, pool)
    if given["fail_on_change"]:
        _flag_changes(context.summary, options.check)
    return context.conclude(options.run, offer_undo=True)


def _as_one(playbooks: Sequence[Playbook]) -> Playbook:
    return Playbook(playbooks[0].path, [play for one in playbooks for play in one.plays])


def _tags(given: Sequence[str]) -> frozenset[str]:
    return frozenset(filter(None, (tag.strip() for text in given for tag in text.split(","))))


def _flag_changes(summary: RunSummary, is_preview: bool) -> None:
    for tally in summary.targets.values():
        if tally.changed:
            tally.attention.append(
                f"--fail-on-change: {tally.changed} task(s) {'would change' if is_preview else 'changed'}"
            )


def _list(planned: list[PlannedPlay], with_hosts: bool, selection: Selection | None, flags: Flags) -> Exit:
    terminal, plays = Terminal(sys.stdout), []
    for entry in planned:
        play: dict[str, Any] = {"name": entry.play.name, **({"hosts": entry.targets} if with_hosts else {})}
        if selection:
            tasks = [task for task in tasks_in(entry.play.body) if task.is_listed and selection.admits(task)]
            play["tasks"] = [{"name": task.title, "tags": sorted(task.context.tags)} for task in tasks]
        plays.append(play)
    if flags.json:
        terminal.json({"plays": plays})
        return Exit.DONE
    for play in plays:
        terminal.line((play["name"], "bold"))
        terminal.lines(["  ", (name, "cyan")] for name in play.get("hosts", []))
        terminal.lines(["  ", task["name"], "  ", (", ".join(task["tags"]), "dim")] for task in play.get("tasks", []))
    return Exit.DONE
