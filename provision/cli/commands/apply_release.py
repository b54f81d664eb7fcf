"""The engine's side of `join` and `update`, which have verified the release. Earlier engines start later ones so."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from provision.agent.member.install import DIGEST
from provision.agent.member.update import RunOutcome
from provision.agent.schedules.schedule import SETTINGS_FILE
from provision.agent.team import stored
from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags
from provision.cli.selection import open_inventory
from provision.engine.events import Event, TargetLost, TaskFinished
from provision.engine.magic_variables import EarlyMagic
from provision.engine.pruning import prune_key_of
from provision.engine.runner import plan, run_plays
from provision.playbook.files import find_playbook
from provision.playbook.plays import load_playbook
from provision.team.member_project import enter_release
from provision.team.membership_play import with_membership


@click.command("apply-release", hidden=True)
@click.argument("target")
@click.option("--outcome")
@click.option("--check", is_flag=True)
@click.option("--syntax-check", is_flag=True)
@click.option("--diff", is_flag=True)
@click.option("--follow", is_flag=True)
@click.option("--json", is_flag=True)
@click.option("--quiet", is_flag=True)
@click.option("-v", "--verbose", count=True)
@click.pass_obj
def command(release: str | None, /, target: str, outcome: str | None, check: bool, diff: bool, **given: Any) -> Exit:
    if release is None:
        raise click.UsageError("only `provision update` runs this")
    project = enter_release(Path(release), target)
    manifest, flags = project.release, Flags(json=given["json"], quiet=given["quiet"], verbose=given["verbose"])
    assert manifest
    os.chdir(project.root)
    playbook = find_playbook(manifest.playbook)
    options = options_of(flags, playbook=f"{playbook.name} (release {manifest.revision})", check=check, diff=diff)
    options = replace(options, prune=True, prune_key=prune_key_of(playbook), operator=target.rpartition("@")[0])
    inventory = open_inventory(flags)
    loaded = load_playbook(playbook, options.extra_vars, EarlyMagic(options, lambda: inventory))
    if given["syntax_check"]:
        present = [member.target for member in manifest.members if not member.left]
        plan(loaded, inventory, present, options, unattended=True)
        return Exit.DONE
    jobs, result = list[str](), RunOutcome([], [])
    loaded = with_membership(loaded, manifest, Path(release, DIGEST).read_text(), given["follow"], jobs)
    planned, context = plan(loaded, inventory, [target], options), CommandContext(flags, inventory, options)
    with context.pool(lambda event: _note(event, result, jobs)) as pool:
        run_plays(planned, pool)
    if outcome:
        Path(outcome).write_bytes(stored.encode(result))
    about = {"revision": manifest.revision, "publisher": manifest.publisher.user, "message": manifest.message}
    return context.conclude(options.run, offer_undo=True, release=about)


def _note(event: Event, outcome: RunOutcome, jobs: list[str]) -> None:
    if isinstance(event, TargetLost):
        outcome.failed.append("Start the agent")
    if not isinstance(event, TaskFinished):
        return
    replies = [item.reply for item in event.items]
    jobs += [reply.result["name"] for reply in replies if {"name", "at", "via"} <= reply.result.keys()]
    if event.status == "failed" and not event.ignored and not event.rescued:
        outcome.failed.append(event.name)
    # A schedule pins the PATH of whoever adds it, which differs from one terminal to the next.
    paths = [os.path.basename(change.path) for reply in replies for change in reply.changes]
    if event.status == "changed" and set(paths) != {SETTINGS_FILE}:
        outcome.changed.append(event.name)
