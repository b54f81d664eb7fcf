from __future__ import annotations

import click

from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import STORE, plain
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.envs.target import EnvTarget


@click.command()
@click.argument("prefix")
@STORE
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
        context.document["findings"] = plain(findings)
        context.show(lines.finding_lines(findings) if findings else [[("No findings.", "green")]], bool(findings))
        return Exit.ATTENTION if findings else Exit.DONE

    return context.run(work)
