"""Formats one finished task, without the names of its targets."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from provision.agent.protocol import Change, Result
from provision.cli import upkeep_lines
from provision.cli.terminal import Line
from provision.engine.events import ItemResult, TaskFinished

_LISTED_CHANGES = 12
_OUTPUT_LINES = 15
_FLAGS = ("changed", "failed", "skipped")
_STYLE = {
    "ok": "dim",
    "changed": "yellow",
    "skipped": "dim",
    "failed": "bold red",
    "ignored": "cyan",
    "rescued": "cyan",
}


def label(task: TaskFinished) -> tuple[str, str]:
    word = "ignored" if task.ignored else "rescued" if task.rescued else task.status
    return f"{word:<8}", _STYLE[word]


def details(task: TaskFinished, is_preview: bool, verbosity: int) -> list[Line]:
    lines: list[Line] = []
    replies = [item.reply for item in task.items if _shows_changes(item, is_preview)]
    replies = [reply for reply in replies if not upkeep_lines.is_upkeep(reply.result)]
    changes = [change for reply in replies for change in reply.changes]
    total = sum(reply.count for reply in replies) - len(changes)
    changes = _without_repeats(changes)
    total += len(changes)
    listed = changes if verbosity or any(change.diff for change in changes) else changes[:_LISTED_CHANGES]
    for change in listed:
        lines += _change(change, task.home, is_preview)
    if total > len(listed):
        lines.append([(f"and {total - len(listed):,} more", "dim")])
    for item in task.items:
        lines += _item(item, task, is_preview, verbosity)
    if task.status != "skipped" and any(item.reply.uncertain for item in task.items):
        lines.append([("uncertain: an earlier task was not run, and may change this", "magenta")])
    if task.status == "failed" and task.place and not any(str(task.place.file) in str(line) for line in lines):
        lines.append([(f"at {task.place}", "dim")])
    return lines


def _without_repeats(changes: list[Change]) -> list[Change]:
    """Several edits of one file are shown as one, unless they have a diff or a detail."""
    seen, kept = set(), []
    for change in changes:
        if change.verb != "update" or change.diff or change.detail or change.path not in seen:
            kept.append(change)
        seen.add(change.path)
    return kept


def _shows_changes(item: ItemResult, is_preview: bool) -> bool:
    result = item.reply.result
    return bool(result.get("changed") or result.get("failed") or (is_preview and result.get("skipped") is True))


def _tilde(text: str, home: str) -> str:
    """With `~` for the home, so that targets with different homes give equal lines and are grouped."""
    return re.sub(rf"(?<![\w./-]){re.escape(home)}(?![\w.-])", "~", text) if len(home) > 1 else text


def _change(change: Change, home: str, is_preview: bool) -> Iterator[Line]:
    verb = f"would {change.verb}" if is_preview else change.verb
    path = _tilde(change.path, home)
    first, *more = path.split("\n") if change.verb == "run" else [path]
    yield [(f"{verb} ", "dim"), first + (" ..." if more else ""), (f" {_tilde(change.detail, home)}", "dim")]
    for line in change.diff.removesuffix("\n").split("\n") if change.diff else []:
        yield ["  ", (line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "dim"))]


def _item(item: ItemResult, task: TaskFinished, is_preview: bool, verbosity: int) -> Iterator[Line]:
    reply, result = item.reply, item.reply.result
    prefix: Line = [(f"{item.label}: ", "bold")] if item.label is not None else []
    if not item.always_shown:
        shorten = functools.partial(_tilde, home=task.home)
        yield from upkeep_lines.UpkeepReport(result, reply.changes, is_preview, verbosity, shorten).lines()
    if result.get("failed"):
        style = "red" if not task.ignored and not task.rescued else ""
        message = _text(result.get("msg") or result.get("censored") or "failed_when was true")
        if "assertion" in result and message == "Assertion failed":
            message += f": {result['assertion']}"
        if result.get("rc"):
            message += f" (exit {result['rc']})"
        yield from _block(prefix, _tilde(message, task.home), style)
        yield from _output(result, verbosity)
    elif item.always_shown and result.get("skipped") is not True:
        fields = (f"{name}: {_text(value)}" for name, value in result.items() if name not in _FLAGS)
        text = _text(result["msg"]) if "msg" in result else "\n".join(fields)
        yield from _block(prefix, text, "")
    elif verbosity > 1 or (verbosity and "ansible_facts" not in result and result.get("skipped") is not True):
        yield from _block(prefix, json.dumps(result, default=str, ensure_ascii=False), "dim")
    for warning in reply.warnings:
        yield [("note: ", "magenta"), _tilde(warning, task.home)]
    for reason in reply.attention:
        yield [("attention: ", "bold magenta"), _tilde(reason, task.home)]


def _output(result: Result, verbosity: int) -> Iterator[Line]:
    for stream in ("stdout", "stderr", *(["module_stdout", "module_stderr", "exception"] if verbosity else [])):
        lines = str(result.get(stream) or "").splitlines()
        if not verbosity and len(lines) > _OUTPUT_LINES:
            yield [(f"{stream} | ({len(lines) - _OUTPUT_LINES:,} earlier lines; -v shows them)", "dim")]
        for line in lines if verbosity else lines[-_OUTPUT_LINES:]:
            yield [(f"{stream} | ", "dim"), line]


def _text(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, indent=2, default=str, ensure_ascii=False)


def _block(prefix: Line, text: str, style: str) -> Iterator[Line]:
    for index, line in enumerate(text.rstrip("\n").split("\n")):
        yield [*(prefix if index == 0 else []), (line, style)]
