from __future__ import annotations

import sys

import click

from provision.agent.envs.diff import Difference, differences, unrecorded
from provision.agent.envs.model import Snapshot
from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import STORE, plain
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.terminal import Line, Terminal
from provision.envs.files import SnapshotFile, open_source
from provision.envs.target import EnvTarget


@click.command()
@click.argument("old")
@click.argument("new")
@STORE
@target_flags
def diff(flags: Flags, old: str, new: str, store: str | None) -> Exit:
    """Show the differences, most likely causes first; -v adds patches. If there are any, the exit code is 3.

    OLD and NEW are each a snapshot file, a live PREFIX, PREFIX@last-good or PREFIX@DATE. Two files need no target.
    To compare two people or two clusters, put TARGET: before a prefix.

    \b
    Examples:
      provision env diff conda/prod@last-good conda/prod -l lead@alpha
      provision env diff lead@alpha:conda/prod lead@beta:conda/prod
    """
    first, second = open_source(old), open_source(new)

    def compare(before: Snapshot, after: Snapshot) -> tuple[list[Difference], list[str], list[Line]]:
        found, notes = differences(before, after), unrecorded(before, after)
        shown: list[Line] = [
            [(f"{word} {lines.heading(one)}", "dim")] for word, one in (("old", before), ("new", after))
        ]
        shown += lines.difference_lines(found, flags.verbose > 0) if found else [[("No differences.", "green")]]
        return found, notes, [*shown, *([(note, "yellow")] for note in notes)]

    if isinstance(first, SnapshotFile) and isinstance(second, SnapshotFile):
        found, notes, shown = compare(first.snapshot, second.snapshot)
        if flags.json:
            document = {"target": None, "warnings": [], "differences": plain(found), "unrecorded": notes}
            Terminal(sys.stdout).json(document)
        elif found or not flags.quiet:
            Terminal(sys.stdout).lines(shown)
        return Exit.ATTENTION if found else Exit.DONE
    context = EnvContext(flags, "diff", store, references=[one for one in (first, second) if isinstance(one, str)])

    def snapshot_of(source: SnapshotFile | str) -> Snapshot:
        if isinstance(source, SnapshotFile):
            return source.snapshot
        target, reference = context.holder_of(source)
        return target.export(reference).snapshot

    def work(target: EnvTarget) -> Exit:
        found, notes, shown = compare(snapshot_of(first), snapshot_of(second))
        context.document.update(differences=plain(found), unrecorded=notes)
        context.show(shown, is_problem=bool(found))
        return Exit.ATTENTION if found else Exit.DONE

    return context.run(work)
