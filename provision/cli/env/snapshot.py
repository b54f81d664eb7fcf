from __future__ import annotations

import click

from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.restore.plan import gaps, make_plan
from provision.agent.envs.revisions import split
from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import STORE
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.envs.files import is_snapshot, open_source
from provision.envs.target import EnvTarget
from provision.errors import InputError
from provision.source.output_files import require_writable, save


@click.command()
@click.argument("prefix")
@click.option("-o", "--output", metavar="FILE", help="Also write the snapshot to this local file.")
@click.option("--check-with", metavar="COMMAND", help="Run this in the env, and mark the snapshot good if it passes.")
@STORE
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
        context.show(lines.contents(snapshot))
        context.show(lines.check_lines(check) if check else [], is_problem=bool(check and not check.passed))
        context.show([[f"Kept on the target as {exported.stored}"]] if exported.stored else [])
        context.show([["Written to ", (output, "bold")]] if output else [])
        return Exit.ATTENTION if check_with and check and not check.passed else Exit.DONE

    return context.run(work)
