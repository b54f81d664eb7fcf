"""The end of a run: the recap or the JSON document."""

from __future__ import annotations

from typing import Any

from provision.cli.terminal import Line, Span, Terminal
from provision.engine.summary import RunSummary, TargetCounts
from provision.inventory.ranges import fold, fold_to

_NAMES_WIDTH = 38
_COUNTS = {
    "ok": "green",
    "changed": "yellow",
    "failed": "bold red",
    "skipped": "dim",
    "ignored": "cyan",
    "rescued": "cyan",
}


def document(summary: RunSummary, run: str | None, check: bool) -> dict[str, Any]:
    return {"run": run, "check": check, "targets": {name: vars(tally) for name, tally in summary.targets.items()}}


def _counts(tally: TargetCounts) -> Line:
    line: list[Span] = [("unreachable  ", "bold red")] if tally.unreachable else []
    for name, style in _COUNTS.items():
        count = getattr(tally, name)
        if count or name in ("ok", "changed", "failed"):
            line.append((f"{name}={count}  ", style if count else "dim"))
    return [*line, ("needs attention", "bold magenta")] if tally.attention else line


def print_recap(terminal: Terminal, summary: RunSummary, seconds: float) -> None:
    grouped: dict[tuple[Any, ...], list[str]] = {}
    for name, tally in summary.targets.items():
        grouped.setdefault(tuple(_counts(tally)), []).append(name)
    rows = []
    for counts, names in grouped.items():
        tally = summary.targets[names[0]]
        is_ok = not (tally.failed or tally.unreachable or tally.attention)
        rows.append((fold_to(_NAMES_WIDTH, names) if is_ok else fold(names), counts))
    width = min(_NAMES_WIDTH, max((len(names) for names, _ in rows), default=0))
    terminal.lines([[], [("Recap", "bold"), (f"  {seconds:.1f} s", "dim")]])
    terminal.lines(["  ", (names.ljust(width), "cyan"), "  ", *counts] for names, counts in rows)
