from __future__ import annotations

from collections.abc import Iterator

import click

from provision.agent.envs.revisions import start_of
from provision.agent.failure import BadArgument
from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import SLURM_HELP, STORE, plain, slurm_value
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.terminal import Line
from provision.envs.doctor import Examined, OnNode, examine, examine_on_node
from provision.envs.target import EnvTarget
from provision.errors import InputError


@click.command()
@click.argument("prefix")
@click.option("--check-with", metavar="COMMAND", help="Run this, and explain its failure. Default: your last check.")
@click.option("--since", metavar="DATE", help="Show all changes from this date on.")
@click.option("--slurm", metavar="JOB", help=f"Also examine it on a compute node, {SLURM_HELP}.")
@STORE
@target_flags
def doctor(
    flags: Flags, prefix: str, check_with: str | None, since: str | None, slurm: str | None, store: str | None
) -> Exit:
    """List the problems of the env at PREFIX, and how to fix them. If there are any, the exit code is 3.

    \b
    Example:
      provision env doctor '$TEAM_WORK/conda/prod' --check-with 'python -c "import torch"' -l new_user@alpha
    """
    if check_with is not None and not check_with.strip():
        raise InputError("--check-with: the command is empty; is a variable in it unset?")
    try:
        if since is not None:
            start_of(since)
    except BadArgument as error:
        raise InputError(f"--since: {error.message}") from None
    context = EnvContext(flags, "doctor", store, slurm=slurm_value(slurm) or False)
    in_full = flags.verbose > 0

    def work(target: EnvTarget) -> Exit:
        login = examine(target, prefix, check_with, since)
        findings = [finding.as_result() for finding in login.findings]
        context.document.update(findings=findings, check=login.check and login.check._asdict(), node=None)
        context.document.update(timeline=plain(login.timeline))
        context.show(_login_lines(login, in_full), bool(findings))
        if target.has_job:
            node = examine_on_node(target, prefix, check_with, login)
            own = [finding.as_result() for finding in node.findings]
            findings += [{**finding, "cause": f"on {node.host}: {finding['cause']}"} for finding in own]
            described = {"host": node.host, "findings": own, "differences": plain(node.differences)}
            context.document["node"] = {**described, "check": node.check and node.check._asdict()}
            context.show(_node_lines(node, login, in_full), bool(own))
        context.show([] if findings else [[("No findings.", "green")]])
        if since or (findings and login.timeline):
            heading = f"{'Changes' if login.timeline else 'No changes'} since {since}" if since else "Recent changes"
            context.show([[(heading + (":" if login.timeline else "."), "bold")]])
            context.show(lines.timeline_lines(login.timeline, in_full))
        return Exit.ATTENTION if findings else Exit.DONE

    return context.run(work)


def _login_lines(login: Examined, in_full: bool) -> Iterator[Line]:
    if login.check and (login.findings or in_full):
        yield from lines.check_lines(login.check if in_full else login.check._replace(output=""))
    yield from lines.finding_lines(login.findings)


def _node_lines(node: OnNode, login: Examined, in_full: bool) -> Iterator[Line]:
    is_same_outcome = (node.check and node.check.passed) == (login.check and login.check.passed)
    if is_same_outcome and not node.findings and not node.differences:
        yield [(f"Nothing differs on the compute node {node.host}.", "dim")]
        return
    yield [(f"On the compute node {node.host}", "bold"), " (old is the login node, new is the compute node):"]
    yield from lines.difference_lines(node.differences, in_full)
    if node.check and not is_same_outcome:
        yield from lines.check_lines(node.check if in_full else node.check._replace(output=""))
    yield from lines.finding_lines(node.findings)
