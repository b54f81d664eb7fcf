from __future__ import annotations

import os
import time

import click

from provision.agent.envs.archive import is_snapshot
from provision.agent.envs.model import Check, SnapshotArchive
from provision.agent.envs.restore.plan import gaps, make_plan, outer_packages
from provision.agent.envs.revisions import split
from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import STORE
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.envs.files import open_source
from provision.envs.target import EnvTarget
from provision.errors import InputError
from provision.source.output_files import require_writable, save


@click.command()
@click.argument("prefix")
@click.option("-o", "--output", metavar="FILE", help="Also write the snapshot to this local file.")
@click.option("--check-with", metavar="COMMAND", help="Run this in the env, and mark the snapshot good if it passes.")
@click.option(
    "--with-packages",
    is_flag=True,
    help="Put the packages and commits into the file, so that it restores with no network.",
)
@STORE
@target_flags
def snapshot(
    flags: Flags, prefix: str, output: str | None, check_with: str | None, with_packages: bool, store: str | None
) -> Exit:
    """Add a snapshot of PREFIX to its history on the target. If the check fails, the exit code is 3.

    With PREFIX@last-good or PREFIX@DATE, fetch one from that history. --with-packages writes NAME-TIME.snapshot
    unless -o names a file, and exits with 3 if anything could not be included.

    \b
    Example:
      provision env snapshot '$TEAM_WORK/conda/prod' -o broken.snapshot -l lead@alpha
    """
    if not isinstance(open_source(prefix), str):
        raise InputError(f"{prefix} is a snapshot already; name an env's folder")
    if check_with and split(prefix)[1]:
        raise InputError(f"--check-with needs a live env, but {prefix} is a stored snapshot; remove the @ part")
    if with_packages and not output:
        name = os.path.basename(os.path.abspath(split(prefix)[0])).lstrip("$~.-") or "env"
        output = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.snapshot"
    if output:
        require_writable(output, "a snapshot", is_snapshot)
    context = EnvContext(flags, "snapshot", store)

    def work(target: EnvTarget) -> Exit:
        exported = target.export(prefix, whole=bool(output) and not with_packages, remember=True, check=check_with)
        snapshot, check = exported.snapshot, exported.snapshot.check
        plan = make_plan(SnapshotArchive(snapshot, {}), False)
        lacking = list(gaps(plan._replace(built=[]) if with_packages else plan))
        target.warnings += lacking
        if output and with_packages:
            for folder, names in outer_packages(snapshot).items():
                target.warnings.append(f"the env also sees {folder} ({names}), which a restore needs to find there")
            lacking += _pack(context, target, prefix, check, output)
            context.document.update(lacking=lacking)
        elif output:
            save(output, exported.data)
        context.document.update(prefix=snapshot.prefix, time=snapshot.time, file=output, stored=exported.stored or None)
        context.document.update(check=check and check._asdict())
        context.show(lines.contents(snapshot))
        context.show(lines.check_lines(check) if check else [], is_problem=bool(check and not check.passed))
        context.show([[f"Kept on the target as {exported.stored}"]] if exported.stored else [])
        context.show([["Written to ", (output, "bold")]] if output else [])
        if with_packages and lacking:
            context.show([[("It is incomplete: see the warnings above.", "bold magenta")]], is_problem=True)
            return Exit.ATTENTION
        return Exit.ATTENTION if check_with and check and not check.passed else Exit.DONE

    return context.run(work)


def _pack(context: EnvContext, target: EnvTarget, prefix: str, check: Check | None, output: str) -> list[str]:
    """What the file will lack is shown before the long part, so that people can stop and mend it."""
    foreseen = target.foresee_lacking(prefix)
    target.warnings += [f"not included: {line}" for line in foreseen]
    context.show()
    lacking = target.pack(prefix, check, output)
    target.warnings += [f"not included: {line}" for line in lacking if line not in foreseen]
    return lacking
