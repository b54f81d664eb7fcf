from __future__ import annotations

import shlex
from collections.abc import Iterator

import click

from provision.agent.envs.diff import when
from provision.agent.envs.history_listing import ListedSnapshot
from provision.agent.envs.revisions import split
from provision.cli.env import lines
from provision.cli.env.context import EnvContext
from provision.cli.env.options import STORE, plain
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.terminal import Line
from provision.envs.files import open_source
from provision.envs.target import EnvTarget, typed
from provision.errors import InputError

_MODULE = "provision.agent.modules._internal.env_history:History"
_LISTED_CHANGES = 8
_VERDICTS = {True: ("good", "green"), False: ("failed its check", "red"), None: ("not marked good", "dim")}


@click.command()
@click.argument("prefix")
@STORE
@target_flags
def history(flags: Flags, prefix: str, store: str | None) -> Exit:
    """List the snapshots of PREFIX, yours and the team's, each with what changed since the one before.

    \b
    Example:
      provision env history '$TEAM_WORK/conda/prod' -l lead@alpha
    """
    if not isinstance(open_source(prefix), str) or split(prefix)[1]:
        raise InputError(f"{prefix} is one snapshot; name an env's folder, with no @ part")
    context = EnvContext(flags, "history", store)

    def work(target: EnvTarget) -> Exit:
        result = target.ask(f"List {prefix}", _MODULE, prefix=target.path(prefix), store=target.store)
        listed = typed(list[ListedSnapshot], result, "snapshots")
        context.document["snapshots"] = [
            {
                **{name: value for name, value in one._asdict().items() if name != "revisions"},
                "names": _names(one, prefix),
                "changes": one.changes and plain(one.changes),
            }
            for one in listed
        ]
        shown = [line for one in listed for line in _snapshot_lines(one, prefix, flags.verbose > 0)]
        context.show(shown or [[f"There is no snapshot of {prefix}; take one with `provision env snapshot`."]])
        return Exit.DONE

    return context.run(work)


def _names(listed: ListedSnapshot, prefix: str) -> list[str]:
    return [f"{prefix.rstrip('/')}@{revision}" for revision in listed.revisions] or [listed.file]


def _snapshot_lines(listed: ListedSnapshot, prefix: str, in_full: bool) -> Iterator[Line]:
    about = f"  by {listed.by or 'somebody'}, {' and '.join(listed.places)}, "
    yield [(when(listed.time), "cyan"), about, _VERDICTS[listed.good]]
    yield ["  ", (" or ".join(map(shlex.quote, _names(listed, prefix))), "bold")]
    changes = listed.changes or []
    shown = changes if in_full or len(changes) <= _LISTED_CHANGES else changes[: _LISTED_CHANGES - 1]
    yield from lines.difference_lines(shown, in_full)
    if len(shown) < len(changes):
        yield [(f"  and {len(changes) - len(shown):,} more; -v lists them", "dim")]
    if listed.changes == []:
        yield [("  no differences from the one before", "dim")]
    if listed.problem:
        yield [(f"  {listed.problem}", "red")]
