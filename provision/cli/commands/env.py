from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import click

from provision.agent.envs.diff import Difference, differences
from provision.agent.envs.model import Snapshot, SnapshotArchive
from provision.agent.envs.restore.plan import gaps, make_plan
from provision.agent.envs.revisions import split
from provision.cli import env_lines
from provision.cli.env_context import EnvContext
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.groups import FlagsFirst
from provision.cli.terminal import Line, Terminal, counted
from provision.envs.files import SnapshotFile, is_snapshot, open_source
from provision.envs.target import EnvTarget, RestoreOptions
from provision.errors import InputError, Place
from provision.playbook.key_values import split_pairs
from provision.source.output_files import require_writable, save

_STORE = click.option("--store", metavar="FOLDER", help="Where snapshots are kept. Default: in the state folder.")
_SLURM = 'as in --slurm "cpus=8 gres=gpu:1", or just true or false'


def _slurm_value(written: str | None) -> Any:
    """The value of --slurm, as the keyword would have it."""
    if written is None or "=" not in written:
        return written
    pairs, rest = split_pairs(written, Place("--slurm"))
    if rest:
        raise InputError(f"--slurm: expected name=value pairs, {_SLURM}; got {written!r}")
    return pairs


@click.group("env", cls=FlagsFirst)
def command() -> None:
    """Find out what changed in a conda env or venv, rebuild it elsewhere, and switch to the repaired one.

    Each command works on one target, or on this machine if there is no inventory. Prefixes are on the target, and
    snapshot files are here.
    """


@command.command()
@click.argument("prefix")
@click.option("-o", "--output", metavar="FILE", help="Also write the snapshot to this local file.")
@click.option("--check-with", metavar="COMMAND", help="Run this in the env, and mark the snapshot good if it passes.")
@_STORE
@target_flags
def snapshot(flags: Flags, prefix: str, output: str | None, check_with: str | None, store: str | None) -> Exit:
    """Add a snapshot of PREFIX to its history on the target. If the check fails, the exit code is 3.

    With PREFIX@last-good or PREFIX@DATE, fetch one from that history.

    \b
    Example:
      provision env snapshot '$TEAM_WORK/conda/prod' -o broken.snapshot -l lead@alpha
    """
    if not isinstance(open_source(prefix), str):
        raise InputError(f"{prefix} is a snapshot already; name an env's folder")
    if check_with and split(prefix)[1]:
        raise InputError(f"--check-with needs a live env, but {prefix} is a stored snapshot; remove the @ part")
    if output:
        require_writable(output, "a snapshot", is_snapshot)
    context = EnvContext(flags, "snapshot", store)

    def work(target: EnvTarget) -> Exit:
        exported = target.export(prefix, whole=bool(output), remember=True, check=check_with)
        snapshot, check = exported.snapshot, exported.snapshot.check
        if output:
            save(output, exported.data)
        target.warnings += gaps(make_plan(SnapshotArchive(snapshot, {}), False))
        context.document.update(prefix=snapshot.prefix, time=snapshot.time, file=output, stored=exported.stored or None)
        context.document.update(check=check and check._asdict())
        context.show(env_lines.contents(snapshot))
        context.show(env_lines.check_lines(check) if check else [], is_problem=bool(check and not check.passed))
        context.show([[f"Kept on the target as {exported.stored}"]] if exported.stored else [])
        context.show([["Written to ", (output, "bold")]] if output else [])
        return Exit.ATTENTION if check_with and check and not check.passed else Exit.DONE

    return context.run(work)


@command.command()
@click.argument("old")
@click.argument("new")
@_STORE
@target_flags
def diff(flags: Flags, old: str, new: str, store: str | None) -> Exit:
    """Show the differences, most likely causes first; -v adds patches. If there are any, the exit code is 3.

    OLD and NEW are each a snapshot file, a live PREFIX, PREFIX@last-good or PREFIX@DATE. Two files need no target.

    \b
    Example:
      provision env diff conda/prod@last-good conda/prod -l lead@alpha
    """
    first, second = open_source(old), open_source(new)

    def compare(before: Snapshot, after: Snapshot) -> tuple[list[Difference], list[Line]]:
        found = differences(before, after)
        lines: list[Line] = [
            [(f"{word} {env_lines.heading(one)}", "dim")] for word, one in (("old", before), ("new", after))
        ]
        lines += env_lines.difference_lines(found, flags.verbose > 0) if found else [[("No differences.", "green")]]
        return found, lines

    if isinstance(first, SnapshotFile) and isinstance(second, SnapshotFile):
        found, lines = compare(first.snapshot, second.snapshot)
        if flags.json:
            Terminal(sys.stdout).json({"target": None, "warnings": [], "differences": _plain(found)})
        elif found or not flags.quiet:
            Terminal(sys.stdout).lines(lines)
        return Exit.ATTENTION if found else Exit.DONE
    context = EnvContext(flags, "diff", store)

    def work(target: EnvTarget) -> Exit:
        found, lines = compare(
            *((target.export(one) if isinstance(one, str) else one).snapshot for one in (first, second))
        )
        context.document["differences"] = _plain(found)
        context.show(lines, is_problem=bool(found))
        return Exit.ATTENTION if found else Exit.DONE

    return context.run(work)


def _plain(records: Sequence[Any]) -> list[dict[str, Any]]:
    return [record._asdict() for record in records]


@command.command()
@click.argument("prefix")
@_STORE
@target_flags
def doctor(flags: Flags, prefix: str, store: str | None) -> Exit:
    """List the problems of the env at PREFIX, and how to fix them. If there are any, the exit code is 3.

    \b
    Example:
      provision env doctor '$TEAM_WORK/conda/prod' -l new_user@alpha
    """
    context = EnvContext(flags, "doctor", store)

    def work(target: EnvTarget) -> Exit:
        findings = target.doctor(prefix)
        context.document["findings"] = _plain(findings)
        context.show(env_lines.finding_lines(findings) if findings else [[("No findings.", "green")]], bool(findings))
        return Exit.ATTENTION if findings else Exit.DONE

    return context.run(work)


@command.command()
@click.argument("snapshot")
@click.option("--to", required=True, metavar="PREFIX", help="The new prefix, which must not exist.")
@click.option("--pristine", is_flag=True, help="Leave out the edits to packaged files.")
@click.option("--check-with", metavar="COMMAND", help="Run this in the new env, and show the result.")
@click.option("--find-links", multiple=True, metavar="FOLDER", help="Look here too for conda archives and wheels.")
@click.option("--executable", metavar="PATH", help="The micromamba, mamba or conda to use.")
@click.option(
    "--slurm", metavar="JOB", help=f"Build and check in a job, {_SLURM}. Default: if the cluster sets `slurm`."
)
@_STORE
@target_flags
def restore(flags: Flags, snapshot: str, to: str, store: str | None, **given: Any) -> Exit:
    """Build SNAPSHOT in a new prefix, with any faults that it has. If the result differs from it, the exit code is 3.

    SNAPSHOT is a file, a live PREFIX, PREFIX@last-good or PREFIX@DATE.

    \b
    Example:
      provision env restore broken.snapshot --to '$SCRATCH/broken' -l lead@alpha
    """
    source = open_source(snapshot)
    request = RestoreOptions(to, given["pristine"], list(given["find_links"]), given["executable"], given["check_with"])
    context = EnvContext(flags, "restore", store, slurm=_slurm_value(given["slurm"]))

    def work(target: EnvTarget) -> Exit:
        target.download(source, request)
        context.show([["All packages and commits are available."]])
        restored = target.build(request)
        found, check = restored.differences, restored.check
        context.document.update(prefix=to, differences=_plain(found), surroundings=_plain(restored.surroundings))
        context.document.update(check=check and check._asdict())
        verdict = f"differs from the snapshot in {counted(len(found), 'way')}:" if found else "matches the snapshot."
        context.show([[(f"{to} {verdict}", "bold magenta" if found else "green")]], bool(found))
        context.show(env_lines.difference_lines(found, flags.verbose > 0), bool(found))
        if restored.surroundings:
            context.show([["Set these modules and variables yourself (old is the snapshot, new is here):"]])
            context.show(env_lines.difference_lines(restored.surroundings, True))
        context.show(env_lines.check_lines(check) if check else [])
        return Exit.ATTENTION if found else Exit.DONE

    return context.run(work)


@command.command()
@click.argument("prefix")
@click.option("--as", "name", required=True, metavar="PATH", help="The shared name, which is or becomes a link.")
@click.option("--check-with", metavar="COMMAND", help="A check that must pass. Default: that of PATH's last snapshot.")
@click.option("--move-aside", is_flag=True, help="If PATH is a real folder, rename it. This breaks jobs that use it.")
@click.option("--slurm", metavar="JOB", default="false", help=f"Run the check in a job, {_SLURM}.")
@click.option("-C", "--check", is_flag=True, help="Change nothing and run no check; show what would be switched.")
@target_flags
def promote(
    flags: Flags, prefix: str, name: str, check_with: str | None, move_aside: bool, check: bool, **given: Any
) -> Exit:
    """Point the shared name at PREFIX, once its check passes. The old env stays, and `provision undo` goes back.

    \b
    Example:
      provision env promote conda/prod-fixed --as conda/prod -l lead@alpha
    """
    context = EnvContext(flags, "promote", check=check, slurm=_slurm_value(given["slurm"]))

    def work(target: EnvTarget) -> Exit:
        switched, previous = target.promote(prefix, name, check_with, move_aside)
        context.document.update(switched=switched, previous=previous)
        leads = "already points" if not switched else "would point" if check else "now points"
        context.show([[(f"{name} {leads} to {prefix}.", "green")]])
        context.show([[f"The old env stays in {previous}."]] if previous else [])
        return Exit.DONE

    return context.run(work)
