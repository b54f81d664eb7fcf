"""Prints each task once, when every target has finished it, with equal results grouped together."""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass, field

from provision.cli import task_lines
from provision.cli.terminal import Line, Terminal
from provision.engine import events
from provision.engine.events import LAST, Position
from provision.inventory.ranges import fold, fold_to

_WHERE_WIDTH = 50
_INDENT = " " * 11


@dataclass
class _Row:
    label: tuple[str, str]
    name: str
    details: list[Line]
    bridged: str | None = None
    targets: list[str] = field(default_factory=list)


class Reporter:
    def __init__(self, terminal: Terminal, is_preview: bool, verbosity: int) -> None:
        """A negative `verbosity` shows only what went wrong."""
        self._terminal, self._is_preview, self._verbosity = terminal, is_preview, verbosity
        self._everyone: list[str] = []
        self._heading: list[Line] = []  # waits for the play's first row, as a play may skip everything
        self._reached: dict[str, Position] = {}  # by the targets that are still going
        self._at: Counter[Position] = Counter()
        self._rows: dict[Position, dict[str, _Row]] = {}
        self._order: list[Position] = []

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlayStarted():
                self.flush()
                self._everyone = event.targets
                self._reached = dict.fromkeys(event.targets, ())
                self._at = Counter(self._reached.values())
                if self._verbosity >= 0:
                    preview = " (preview: nothing is changed)" if self._is_preview else ""
                    self._heading = [[(event.name, "bold"), "  ", (fold(event.targets), "cyan"), (preview, "magenta")]]
            case events.TaskFinished():
                self._task(event)
                self._move(event.target, event.position)
            case events.TargetLost():
                lines: list[Line] = [[(line, "red")] for line in event.message.split("\n")]
                self._add(LAST, event.target, _Row(("failed  ", "bold red"), "Unreachable", lines))
            case events.Warned():
                self._add(LAST, event.target, _Row(("note    ", "magenta"), event.message, []))
            case events.TargetDone():
                self._move(event.target, None)
            case events.JobQueued() if self._verbosity >= 0:
                row: Line = ["  ", ("queued  ", "cyan"), " ", event.task, "  ", (event.target, "cyan")]
                self._terminal.lines([*self._heading, row, [_INDENT, event.message]])
                self._heading = []
            case events.RunNotice():
                self._terminal.warning(event.message)

    def _task(self, task: events.TaskFinished) -> None:
        is_problem = (task.status == "failed" and not task.ignored and not task.rescued) or any(
            item.reply.attention for item in task.items
        )
        details = task_lines.details(task, self._is_preview, max(0, self._verbosity))
        if is_problem or self._verbosity > 0 or (self._verbosity == 0 and (details or task.status != "skipped")):
            self._add(task.position, task.target, _Row(task_lines.label(task), task.name, details, task.bridged))

    def _add(self, position: Position, target: str, row: _Row) -> None:
        if position not in self._rows:
            heapq.heappush(self._order, position)
        key = repr((row.label, row.name, row.details, row.bridged))
        self._rows.setdefault(position, {}).setdefault(key, row).targets.append(target)

    def _move(self, target: str, position: Position | None) -> None:
        if target not in self._reached:
            return
        old = self._reached.pop(target)
        self._at[old] -= 1
        if not self._at[old]:
            del self._at[old]
        if position is not None:
            self._reached[target] = position
            self._at[position] += 1
        self._print_up_to(min(self._at, default=LAST))

    def flush(self) -> None:
        self._print_up_to(LAST)

    def _print_up_to(self, last: Position) -> None:
        lines: list[Line] = []
        while self._order and self._order[0] <= last:
            for row in sorted(self._rows.pop(heapq.heappop(self._order)).values(), key=lambda row: min(row.targets)):
                is_everyone = sorted(row.targets) == sorted(self._everyone) and self._verbosity >= 0
                targets, is_problem = sorted(row.targets), "red" in row.label[1]
                is_brief = self._verbosity == 0 and not is_problem
                where = fold_to(_WHERE_WIDTH, targets) if is_brief else fold(targets)
                where = "" if is_everyone and not is_problem else where
                name_style = "dim" if row.label[1] == "dim" and not row.details else ""
                bridged: Line = [(f" (bridged: {row.bridged})", "dim")] if row.bridged else []
                lines.append(["  ", row.label, " ", (row.name, name_style), *bridged, "  ", (where, "cyan")])
                lines += ([_INDENT, *line] for line in row.details)
        if lines:
            self._terminal.lines([*self._heading, *lines])
            self._heading = []
