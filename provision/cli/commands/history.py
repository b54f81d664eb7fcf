from __future__ import annotations

import click

from provision.cli.context import CommandContext, options_of
from provision.cli.exits import Exit
from provision.cli.flags import Flags, target_flags
from provision.cli.selection import chosen_or_all
from provision.cli.terminal import Line, Terminal, counted
from provision.engine.history import RecordedRun, RunHistory
from provision.inventory.ranges import fold


@click.command("history")
@target_flags
def command(flags: Flags) -> Exit:
    """List the runs recorded on each target, oldest first. With -v, also the tasks that changed something.

    \b
    Example:
      provision history -l new_user
    """
    inventory, names = chosen_or_all(flags)
    context, runs = CommandContext(flags, inventory, options_of(flags)), {}
    with context.connections() as pool:
        history = RunHistory(pool, names)
        runs = history.runs
        history.read(and_finish=True)
    if flags.json:
        context.json_by_target(names, "runs", {name: [run._asdict() for run in runs[name]] for name in runs})
    else:
        _print(context.out, {name: runs[name] for name in names if name in runs}, flags.verbose > 0)
    return context.exit_code


def _print(terminal: Terminal, runs: dict[str, list[RecordedRun]], with_tasks: bool) -> None:
    grouped: dict[str, tuple[list[Line], list[str]]] = {}
    for name, history in runs.items():
        rows = [row for run in history for row in _rows(run, with_tasks)] or [[("no runs", "dim")]]
        grouped.setdefault(repr(rows), (rows, []))[1].append(name)
    for rows, names in grouped.values():
        terminal.line((fold(names), "bold cyan"))
        terminal.table(rows, indent="  ")


def _rows(run: RecordedRun, with_tasks: bool) -> list[Line]:
    counts = [counted(count, word) for count, word in ((run.changes, "change"), (run.commands, "command")) if count]
    counts += [f"as {user}" for user in run.became]
    undone = ("partly undone", "yellow") if run.left else ("undone", "dim")
    state = undone if run.undone else (run.outcome, "green" if run.outcome == "ok" else "red")
    row: Line = [(run.run, "bold"), run.playbook, ", ".join(counts), state]
    tasks: list[Line] = [["", (task, "dim")] for task in run.tasks if with_tasks]
    return [row, *tasks]
