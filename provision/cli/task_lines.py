"""Formats one finished task, without the names of its targets."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from provision.agent.protocol import Change, Reply, Result
from provision.cli import change_lines, upkeep_lines
from provision.cli.terminal import Line
from provision.engine.events import ItemResult, TaskFinished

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


class Style(NamedTuple):
    is_preview: bool
    verbosity: int
    is_terminal: bool
    folds: bool
    width: int  # of the room for a task's details


class Details(NamedTuple):
    lines: list[Line]
    is_folded: bool  # something is left out that -v shows


def label(task: TaskFinished) -> tuple[str, str]:
    word = "ignored" if task.ignored else "rescued" if task.rescued else task.status
    return f"{word:<8}", _STYLE[word]


def details(task: TaskFinished, style: Style, hides_login: bool = False) -> Details:
    """With `hides_login`, changes name no account, so that those of different people can be equal."""
    changes = _changes(task, style, hides_login)
    lines, is_folded = changes.lines, changes.is_folded
    for item in task.items:
        if style.folds and not item.always_shown and _is_routine(item.reply):
            is_folded = True
        else:
            lines += _item(item, task, style)
    if task.status != "skipped" and any(item.reply.uncertain for item in task.items):
        lines.append([("uncertain: an earlier task was not run, and may change this", "magenta")])
    return Details(_with_places(lines, task) if task.status == "failed" else lines, is_folded)


def _is_routine(reply: Reply) -> bool:
    has_news = reply.result.get("failed") or reply.warnings or reply.attention
    return not has_news and upkeep_lines.found_nothing(reply.result)


def _with_places(lines: list[Line], task: TaskFinished) -> list[Line]:
    """The user's own files come first, and the task's place last."""
    causes = task.causes
    first: list[Line] = [[(f"{place}: ", "bold"), f"{name} is set here"] for name, place in causes.variables]
    first += [[(causes.remedy, "bold")]] if causes.remedy else []
    lines = [*first, *lines]
    lines += ([f"{name} has its default value; you can set it in your inventory"] for name in causes.defaults)
    if task.place and not any(task.place.shown_file in str(line) for line in lines):
        lines.append([(f"at {task.place}", "dim")])
    return lines


def _changes(task: TaskFinished, style: Style, hides_login: bool) -> change_lines.ChangeLines:
    def short(text: str) -> str:
        text = _tilde(text, task.home)
        return _without_login(text, task.home) if hides_login else text

    replies = [item.reply for item in task.items if _shows_changes(item, style.is_preview)]
    replies = [reply for reply in replies if not upkeep_lines.is_upkeep(reply.result)]
    named = [change for reply in replies for change in reply.changes]
    unlisted = sum(reply.count for reply in replies) - len(named)
    changes = [one._replace(path=short(one.path), detail=short(one.detail)) for one in _without_repeats(named)]
    if style.is_terminal:
        changes = [one._replace(detail=change_lines.set_apart(one.detail)) for one in changes]
    if not style.folds or task.status == "failed":
        return change_lines.listed(changes, unlisted, style.is_preview, style.verbosity > 0)
    if changes and task.place and task.place.is_shipped:
        changes = change_lines.without_long_new_files(changes)
    has_diff = any(reply.versions for reply in replies)
    return change_lines.folded(changes, unlisted, style.is_preview, style.width, has_diff)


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


def _without_login(text: str, home: str) -> str:
    login = os.path.basename(home)
    return re.sub(rf"(?<=/){re.escape(login)}(?![\w.-])", "<login>", text) if login else text


def _item(item: ItemResult, task: TaskFinished, style: Style) -> Iterator[Line]:
    reply, result, verbosity = item.reply, item.reply.result, style.verbosity
    prefix: Line = [(f"{item.label}: ", "bold")] if item.label is not None else []
    if not item.always_shown:
        shorten = functools.partial(_tilde, home=task.home)
        yield from upkeep_lines.UpkeepReport(result, reply.changes, style.is_preview, verbosity, shorten).lines()
    if result.get("failed"):
        colour = "red" if not task.ignored and not task.rescued else ""
        message = _text(result.get("msg") or result.get("censored") or "failed_when was true")
        if "assertion" in result and message == "Assertion failed":
            message += f": {result['assertion']}"
        if "argument_errors" in result and task.causes.is_shipped:
            message = _text(result["argument_errors"])  # each begins with the user's file
        if result.get("rc"):
            message += f" (exit {result['rc']})"
        yield from _block(prefix, _tilde(message, task.home), colour)
        yield from _output(result, verbosity)
    elif item.always_shown and result.get("skipped") is not True:
        fields = (f"{name}: {_text(value)}" for name, value in result.items() if name not in _FLAGS)
        text = _text(result["msg"]) if "msg" in result else "\n".join(fields)
        yield from _block(prefix, text, "")
    elif verbosity == 1 and style.is_terminal:
        # Results as JSON would bury the lines that -v is asked for, so they wait for -vv.
        yield from _output(result, verbosity)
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
