from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from provision.cli.env.context import EnvContext
from provision.cli.env.options import SLURM_HELP, STORE, plain, slurm_value
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.terminal import Line, counted
from provision.envs.bisect import Bisected, Bisection, BisectOptions
from provision.envs.files import SnapshotFile, open_source
from provision.envs.target import EnvRequestFailed, EnvTarget


@click.command()
@click.argument("good")
@click.argument("bad")
@click.option(
    "--check-with",
    metavar="COMMAND",
    help="A command that passes in GOOD and fails in BAD. Default: the env's last check.",
)
@click.option("--find-links", multiple=True, metavar="FOLDER", help="Look here too for conda archives and wheels.")
@click.option("--executable", metavar="PATH", help="The micromamba, mamba or conda to use.")
@click.option(
    "--scratch", metavar="FOLDER", help="Where the scratch copy goes. Default: $SCRATCH, or the state folder."
)
@click.option("--slurm", metavar="JOB", default="false", help=f"Run all trials in one job, {SLURM_HELP}.")
@STORE
@target_flags
def bisect(flags: Flags, good: str, bad: str, store: str | None, **given: Any) -> Exit:
    """Find the fewest changes from GOOD to BAD that make a check fail, and the commands that revert them.

    GOOD and BAD are each a snapshot file, a live PREFIX, PREFIX@last-good or PREFIX@DATE. As for `diff`, you may put
    TARGET: before a prefix. The changes are tried in a scratch copy. After Ctrl-C, run the same command to continue.

    The exit code is 3 if the changes were found. It is 2 if GOOD fails the check, if BAD passes it, or if the check
    gives different answers for the same env.

    \b
    Example:
      provision env bisect conda/prod@last-good conda/prod --check-with 'python -c "import pandas"' -l lead@alpha
    """
    sources = [open_source(good), open_source(bad)]
    options = BisectOptions(given["check_with"], given["scratch"], list(given["find_links"]), given["executable"])
    references = [source for source in sources if isinstance(source, str)]
    context = EnvContext(flags, "bisect", store, slurm=slurm_value(given["slurm"]), references=references)
    context.document.update(culprits=[], trials=0, verified=False)

    def for_target(source: SnapshotFile | str, target: EnvTarget) -> SnapshotFile | str:
        if isinstance(source, SnapshotFile):
            return source
        holder, reference = context.holder_of(source)
        if holder is target:
            return reference
        exported = holder.export(reference, whole=True)
        return SnapshotFile(source, exported.snapshot, exported.data)

    def work(target: EnvTarget) -> Exit:
        first, second = (for_target(source, target) for source in sources)
        bisection = Bisection(context.own_target(), first, second, options)
        context.document["scratch"] = scratch = bisection.download()
        context.show([[(f"The trials run in {scratch}. If they are interrupted, the same command goes on.", "dim")]])
        try:
            found = bisection.run_trials()
        except EnvRequestFailed as failure:
            context.document.update(
                {name: failure.result[name] for name in ("trials", "flaky") if name in failure.result}
            )
            raise
        lists = {name: plain(getattr(found, name)) for name in ("culprits", "dependents", "log")}
        context.document.update({**found._asdict(), **lists, "verified": True})
        context.show(_trial_lines(found) if flags.verbose else [])
        context.show(_answer_lines(found), is_problem=True)
        return Exit.ATTENTION

    return context.run(work)


def _trial_lines(found: Bisected) -> Iterator[Line]:
    for number, trial in enumerate(found.log, found.trials - len(found.log) + 1):
        outcome = ("passes", "green") if trial.passed else ("fails ", "red")
        times = f"  {trial.setup_seconds:.2f} s to set up, {trial.check_seconds:.2f} s to check"
        yield [f"  trial {number:>2}  ", outcome, f"  with {counted(trial.changes, 'change')}", (times, "dim")]


def _answer_lines(found: Bisected) -> Iterator[Line]:
    yield from ([(sentence, "bold")] for sentence in found.summary)
    them = "it" if len(found.culprits) + len(found.dependents) == 1 else "them"
    effort = f"That took {counted(found.trials, 'trial')} among {counted(found.changes, 'change')}."
    yield [(f"BAD passes without {them}. ", "green"), effort]
    if found.commands:
        yield [f"To take {them} back:"]
        for command in found.commands:
            yield ["  ", (command, "bold")]
    else:
        yield ["To go back, rebuild GOOD with `provision env restore`, and then `provision env promote` it."]
