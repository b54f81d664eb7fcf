from __future__ import annotations

from typing import Any

import click

from provision.cli.env.context import EnvContext
from provision.cli.env.options import SLURM_HELP, slurm_value
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.envs.target import EnvTarget


@click.command()
@click.argument("prefix")
@click.option("--as", "name", required=True, metavar="PATH", help="The shared name, which is or becomes a link.")
@click.option(
    "--check-with",
    metavar="COMMAND",
    help="A command that must pass in the env. Default: the check of PATH's last snapshot.",
)
@click.option("--move-aside", is_flag=True, help="If PATH is a real folder, rename it. This breaks jobs that use it.")
@click.option("--slurm", metavar="JOB", default="false", help=f"Run the check in a job, {SLURM_HELP}.")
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
    context = EnvContext(flags, "promote", check=check, slurm=slurm_value(given["slurm"]))

    def work(target: EnvTarget) -> Exit:
        switched, previous = target.promote(prefix, name, check_with, move_aside)
        context.document.update(switched=switched, previous=previous)
        leads = "already points" if not switched else "would point" if check else "now points"
        context.show([[(f"{name} {leads} to {prefix}.", "green")]])
        context.show([[f"The old env stays in {previous}."]] if previous else [])
        return Exit.DONE

    return context.run(work)
