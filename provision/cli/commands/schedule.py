from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from provision.agent.failure import BadArgument
from provision.agent.modules.schedule import CLOCK, NAME, name_for
from provision.agent.schedules.schedule import TRIGGERS
from provision.cli import job_text, tab_completion
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.groups import FlagsFirst
from provision.cli.selection import chosen_or_all, chosen_targets, open_inventory
from provision.cli.terminal import Line, Terminal
from provision.engine.magic_variables import EarlyMagic
from provision.engine.runner import plan, run_plays
from provision.errors import InputError, Place
from provision.playbook.files import find_playbook
from provision.playbook.plays import load_playbook
from provision.schedules.inspection import InstalledSchedule, ScheduleListing
from provision.schedules.job import build_job
from provision.schedules.manage import Schedules, schedule_play
from provision.schedules.recording import Unschedulable

_check = click.option("-C", "--check", is_flag=True, help="Change nothing; show what would change.")
_diff = click.option("-D", "--diff", is_flag=True, help="Show how the crontab and the files change.")
_no_undo = click.option("--no-undo", is_flag=True, help="Keep no undo journal, for example when the home is full.")


@click.group("schedule", cls=FlagsFirst)
def command() -> None:
    """Run a playbook on its targets every day, with no controller.

    \b
    Examples:
      provision schedule add nightly.yml --at 03:00 --me
      provision schedule run nightly --me
    """


def _parsed(kind: Any, value: str, flag: str) -> str:
    try:
        return str(kind.parse(value))
    except BadArgument as error:
        raise InputError(error.message, Place(flag)) from None


def _name(given: str) -> str:
    """A playbook's file name means the schedule that is named after it."""
    return _parsed(NAME, name_for(given) if given.endswith((".yml", ".yaml")) else given, "NAME")


@command.command("add")
@click.argument("playbook", shell_complete=tab_completion.playbooks)
@click.option("--at", required=True, metavar="HH:MM", help="The time of day, by the target's clock.")
@click.option("--name", metavar="NAME", help="What to call it. Default: the playbook's name.")
@click.option(
    "--via",
    type=click.Choice(TRIGGERS),
    help="Default: cron where there is one. Use scrontab where compute nodes can't submit jobs.",
)
@_check
@_diff
@_no_undo
@target_flags
def add(
    flags: Flags, playbook: str, at: str, name: str | None, via: str | None, check: bool, diff: bool, no_undo: bool
) -> Exit:
    """Install PLAYBOOK as a private job, or bring it up to date.

    \b
    Variables, from the inventory, the play's vars or -e:
      schedule_spread      each account starts up to this many minutes late (30)
      schedule_on_failure  a shell command to call when a step fails
      schedule_status_dir  where the team publishes summaries
      schedule_slurm       settings for Slurm, such as {time: "4:00:00"}

    \b
    Example:
      provision schedule add nightly.yml --at 03:00 --me
    """
    path = find_playbook(playbook)
    at, name = _parsed(CLOCK, at, "--at"), _parsed(NAME, name_for(path.name) if name is None else name, "--name")
    options = options_of(flags, playbook=f"schedule add {name}", check=check, diff=diff, journal=not no_undo)
    loaded = load_playbook(path, options.extra_vars, EarlyMagic(options, lambda: open_inventory(flags)))
    inventory = open_inventory(flags, may_be_absent=loaded.is_local)
    planned = plan(loaded, inventory, chosen_targets(inventory, flags), options, unattended=True)
    names = list(dict.fromkeys(target for entry in planned for target in entry.targets))
    arguments = {"playbook": str(path), "at": at, "name": name, "via": via}
    context, refusals = CommandContext(flags, inventory, options), []
    with context.pool() as pool:

        def build(*request: Any) -> dict[str, Any]:
            try:
                return build_job(pool, *request)
            except Unschedulable as refusal:
                refusals.append(refusal)
                raise

        pool.options = replace(pool.options, build_job=build)
        run_plays([schedule_play(f"Add {name}", names, path.parent, arguments)], pool)
    code = context.conclude(options.run, offer_undo=True)
    return Exit.BAD_INPUT if code == Exit.FAILED and len(refusals) == len(names) else code


@command.command("remove")
@click.argument("name")
@_check
@_diff
@_no_undo
@target_flags
def remove(flags: Flags, name: str, check: bool, diff: bool, no_undo: bool) -> Exit:
    """Remove a schedule. Its logs stay.

    \b
    Example:
      provision schedule remove nightly --me
    """
    name = _name(name)
    inventory, names = chosen_or_all(flags)
    options = options_of(flags, playbook=f"schedule remove {name}", check=check, diff=diff, journal=not no_undo)
    context = CommandContext(flags, inventory, options)
    with context.pool() as pool:
        run_plays([schedule_play(f"Remove {name}", names, Path.cwd(), {"name": name, "state": "absent"})], pool)
    code = context.conclude(options.run, offer_undo=True)
    if not code and not any(tally.changed for tally in context.summary.targets.values()):
        context.messages.warning(f"there was no schedule '{name}'; `provision schedule list` lists them")
    return code


@command.command("run")
@click.argument("name")
@target_flags
def run(flags: Flags, name: str) -> Exit:
    """Run the installed job now, on the machine that you log in to.

    \b
    Example:
      provision schedule run nightly --me
    """
    name = _name(name)
    inventory, names = chosen_or_all(flags)
    options = options_of(flags)
    context = CommandContext(flags, inventory, options)
    with context.connections() as pool:
        Schedules(pool, names).run(name)
    return context.conclude(options.run)


@command.command("list")
@target_flags
def list_(flags: Flags) -> Exit:
    """List each target's schedules, with their last runs.

    \b
    Example:
      provision schedule list -l alpha
    """
    inventory, names = chosen_or_all(flags)
    context, surveys = CommandContext(flags, inventory, options_of(flags)), {}
    with context.connections() as pool:
        surveys = Schedules(pool, names).survey(with_team=False)
    if flags.json:
        documents = {name: [schedule.document() for schedule in survey.schedules] for name, survey in surveys.items()}
        context.json_by_target(names, "schedules", documents)
    else:
        _print(context.out, surveys, flags.verbose > 0)
    return context.exit_code


def _print(terminal: Terminal, surveys: Mapping[str, ScheduleListing], with_logs: bool) -> None:
    for name, survey in surveys.items():
        terminal.line((name, "bold cyan"))
        rows = [_row(schedule, survey.now, with_logs) for schedule in survey.schedules]
        terminal.table(rows or [[("no schedules", "dim")]], indent="  ")


def _row(schedule: InstalledSchedule, now: float, with_log: bool) -> Line:
    trigger = f"cron on {schedule.node}" if schedule.node else schedule.via
    last = job_text.last_run(
        schedule.last.started if schedule.last else None, schedule.last.exit if schedule.last else None, now
    )
    state = job_text.state(schedule.state, schedule.reason)
    return [(schedule.name, "bold"), schedule.playbook, schedule.time, trigger, *last, state, schedule.log * with_log]
