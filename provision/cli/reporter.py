"""Prints each task once, when every target has finished it, with equal results grouped together.

On a terminal, the tasks that have nothing to say are folded into one count for each play.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from provision.cli import task_lines
from provision.cli.terminal import Line, Terminal, counted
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
    without_login: list[Line] | None = None  # the details, if they name the account in a path


@dataclass
class _Folded:
    """What one play has left out. A task is told by its position and name."""

    unchanged: set[tuple[Position, str]] = field(default_factory=set)
    skipped: set[tuple[Position, str]] = field(default_factory=set)
    shown: set[tuple[Position, str]] = field(default_factory=set)  # on some target, and so not counted
    has_details: bool = False

    def lines(self) -> list[Line]:
        unchanged, skipped = len(self.unchanged - self.shown), len(self.skipped - self.unchanged - self.shown)
        if not (unchanged or self.has_details or (skipped and self.shown)):
            return []
        counts = [f"{counted(unchanged, 'task')} changed nothing"] * bool(unchanged)
        counts += [f"{skipped:,} skipped" if unchanged else counted(skipped, "skipped task")] * bool(skipped)
        text = ", ".join(counts) or "some details are folded"
        return [["  ", (f"{'ok' if unchanged else '':<8} {text} (-v shows everything)", "dim")]]


class Reporter:
    def __init__(self, terminal: Terminal, is_preview: bool, verbosity: int) -> None:
        """A negative `verbosity` shows only what went wrong."""
        self._terminal, self._verbosity = terminal, verbosity
        folds, width = terminal.is_terminal and verbosity == 0, terminal.width - len(_INDENT)
        self._style = task_lines.Style(is_preview, max(0, verbosity), terminal.is_terminal, folds, width)
        self._folded = _Folded()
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
                    preview = " (preview: nothing is changed)" if self._style.is_preview else ""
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
                self._print([row, [_INDENT, event.message]])
            case events.RunNotice():
                self._terminal.warning(event.message)

    def _task(self, task: events.TaskFinished) -> None:
        is_problem = (task.status == "failed" and not task.ignored and not task.rescued) or any(
            item.reply.attention for item in task.items
        )
        details, is_folded = task_lines.details(task, self._style)
        row = _Row(task_lines.label(task), task.name, details, task.bridged)
        if self._style.folds:
            self._add_or_fold(task, row, is_folded)
        elif is_problem or self._verbosity > 0 or (self._verbosity == 0 and (details or task.status != "skipped")):
            self._add(task.position, task.target, row)

    def _add_or_fold(self, task: events.TaskFinished, row: _Row, has_folded_details: bool) -> None:
        folded, key = self._folded, (task.position, task.name)
        if not row.details and task.status in ("ok", "skipped"):
            (folded.unchanged if task.status == "ok" else folded.skipped).add(key)
            return
        folded.shown.add(key)
        folded.has_details |= has_folded_details
        if task.status == "changed" and len(self._everyone) > 1:
            hidden = task_lines.details(task, self._style, hides_login=True).lines
            row.without_login = hidden if hidden != row.details else None
        self._add(task.position, task.target, row)

    def _add(self, position: Position, target: str, row: _Row) -> None:
        if position not in self._rows:
            heapq.heappush(self._order, position)
        key = repr((row.label, row.name, row.details, row.without_login, row.bridged))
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
        self._print(self._folded.lines())
        self._folded = _Folded()

    def _print_up_to(self, last: Position) -> None:
        lines: list[Line] = []
        while self._order and self._order[0] <= last:
            rows = _alike_merged(self._rows.pop(heapq.heappop(self._order)).values())
            for row in sorted(rows, key=lambda row: min(row.targets)):
                is_everyone = sorted(row.targets) == sorted(self._everyone) and self._verbosity >= 0
                targets, is_problem = sorted(row.targets), "red" in row.label[1]
                is_brief = self._verbosity == 0 and not is_problem
                where = fold_to(_WHERE_WIDTH, targets) if is_brief else fold(targets)
                where = "" if is_everyone and not is_problem else where
                name_style = "dim" if row.label[1] == "dim" and not row.details else ""
                bridged: Line = [(f" (bridged: {row.bridged})", "dim")] if row.bridged else []
                lines.append(["  ", row.label, " ", (row.name, name_style), *bridged, "  ", (where, "cyan")])
                lines += ([_INDENT, *line] for line in row.details)
        self._print(lines)

    def _print(self, lines: list[Line]) -> None:
        if lines:
            self._terminal.lines([*self._heading, *lines])
            self._heading = []


def _alike_merged(rows: Iterable[_Row]) -> Iterator[_Row]:
    """Rows that differ only in the login in their paths become one."""
    alike: dict[object, list[_Row]] = {}
    for row in rows:
        key = repr((row.label, row.name, row.without_login, row.bridged)) if row.without_login else id(row)
        alike.setdefault(key, []).append(row)
    for first, *others in alike.values():
        targets = [target for row in (first, *others) for target in row.targets]
        yield replace(first, details=first.without_login or [], targets=targets) if others else first
