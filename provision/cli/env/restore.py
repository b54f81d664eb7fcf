from __future__ import annotations

from typing import Any

import click

from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import SLURM_HELP, STORE, plain, slurm_value
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.terminal import counted
from provision.envs.files import open_source
from provision.envs.target import EnvTarget, RestoreOptions


@click.command()
@click.argument("snapshot")
@click.option("--to", required=True, metavar="PREFIX", help="The new prefix, which must not exist.")
@click.option("--pristine", is_flag=True, help="Leave out the edits to packaged files.")
@click.option("--check-with", metavar="COMMAND", help="Run this in the new env, and show the result.")
@click.option("--find-links", multiple=True, metavar="FOLDER", help="Look here too for conda archives and wheels.")
@click.option("--executable", metavar="PATH", help="The micromamba, mamba or conda to use.")
@click.option(
    "--slurm", metavar="JOB", help=f"Build and check in a job, {SLURM_HELP}. Default: if the cluster sets `slurm`."
)
@STORE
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
    context = EnvContext(flags, "restore", store, slurm=slurm_value(given["slurm"]))

    def work(target: EnvTarget) -> Exit:
        target.download(source, request)
        context.show([["All packages and commits are available."]])
        restored = target.build(request)
        found, check = restored.differences, restored.check
        context.document.update(prefix=to, differences=plain(found), surroundings=plain(restored.surroundings))
        context.document.update(check=check and check._asdict())
        verdict = f"differs from the snapshot in {counted(len(found), 'way')}:" if found else "matches the snapshot."
        context.show([[(f"{to} {verdict}", "bold magenta" if found else "green")]], bool(found))
        context.show(lines.difference_lines(found, flags.verbose > 0), bool(found))
        if restored.surroundings:
            context.show([["A restore doesn't set these (old is the snapshot, new is here):"]])
            context.show(lines.difference_lines(restored.surroundings, True))
        context.show(lines.check_lines(check) if check else [])
        return Exit.ATTENTION if found else Exit.DONE

    return context.run(work)
