"""How the results of perms, git_gc and disk_usage read. They come from a target, so any of it may be malformed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from provision.agent.protocol import Result
from provision.agent.upkeep.amounts import size_text
from provision.cli.terminal import Line

_ROWS = 15
_BAR = 12
_SKIPPED_CLONES = 5
_REASONS = {
    "changed": "changed meanwhile",
    "hardlink": "with a hard link elsewhere",
    "mount": "on another filesystem",
    "setid": "setuid or setgid",
}


def summary(result: Result, is_preview: bool, verbosity: int, at_home: Callable[[str], str]) -> list[Line]:
    """Nothing for the result of any other module."""
    try:
        if {"scanned", "fixed", "foreign"} <= result.keys():
            return list(_perms(result, is_preview))
        if {"collected", "inodes_before"} <= result.keys():
            return list(_git_gc(result, verbosity, at_home))
        if {"folders", "owners", "inodes"} <= result.keys():
            return list(_disk_usage(result, verbosity, at_home))
    except (AttributeError, LookupError, TypeError, ValueError):
        return [[("the target sent a malformed result; -v shows it", "magenta")]]
    return []


def _number(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 1 << 80:
        raise ValueError(value)
    return value


def _count(value: Any, noun: str) -> str:
    return f"{_number(value):,} {noun}{'' if value == 1 else 's'}"


def _perms(result: Result, is_preview: bool) -> Iterator[Line]:
    counts = [f"{_number(result['scanned']):,} scanned"]
    counts.append(f"{_number(result['fixed']):,} {'to fix' if is_preview else 'fixed'}")
    if foreign := sum(map(_number, result["foreign"].values())):
        counts.append(f"{foreign:,} for others to fix")
    if unreadable := _number(result["unreadable"]):
        counts.append(f"{unreadable:,} unreadable")
    skipped = [f"{_number(count):,} {_REASONS.get(why, why)}" for why, count in result["skipped"].items()]
    yield [", ".join(counts), (f"; left alone: {', '.join(skipped)}" if skipped else "", "dim")]


def _git_gc(result: Result, verbosity: int, at_home: Callable[[str], str]) -> Iterator[Line]:
    collected, clones, skipped = len(result["collected"]), _count(result["clones"], "clone"), result["skipped"]
    listed = skipped if verbosity else skipped[:_SKIPPED_CLONES]
    for clone in listed:
        yield [("skip ", "dim"), at_home(str(clone["path"])), (f": {clone['reason']}", "dim")]
    if not collected:
        line = f"{clones}, nothing to gain" if result["clones"] else "no clones to pack"
    elif result["inodes_after"] is None:
        line = f"{collected:,} of {clones} to pack"
    else:
        inodes, size = (_number(result[f"{u}_before"]) - _number(result[f"{u}_after"]) for u in ("inodes", "bytes"))
        won = f"and {size_text(size)}" if size >= 0 else f"for {size_text(-size)} more"
        line = f"packed {collected:,} of {clones}: won {inodes:,} inodes {won}"
    yield [line, (f"; {len(skipped):,} skipped" if skipped else "", "dim")]


def _disk_usage(result: Result, verbosity: int, at_home: Callable[[str], str]) -> Iterator[Line]:
    root, size, inodes = str(result["path"]), _number(result["bytes"]), _number(result["inodes"])
    yield [(at_home(root), "bold"), f": {size_text(size)} in {_count(inodes, 'inode')}"]
    width = max(len("inodes"), len(f"{inodes:,}"))
    for heading, field, unlisted in (("folder", "path", _number(result["more_folders"])), ("owner", "owner", 0)):
        rows = sorted(result[f"{heading}s"], key=lambda row: (-_number(row["bytes"]), -_number(row["inodes"])))
        if not rows:
            continue
        listed = rows if verbosity else _telling(rows)
        yield [(f"{'size':>10} {'':{_BAR}}  {'inodes':>{width}} {'':{_BAR}}  {heading}", "dim")]
        for row in listed:
            name = str(row[field]).removeprefix(root.rstrip("/") + "/")
            yield [
                *(f"{size_text(row['bytes']):>10} ", *_bar(row["bytes"], size)),
                *(f"  {row['inodes']:>{width},} ", *_bar(row["inodes"], inodes)),
                f"  {name}",
            ]
        if more := len(rows) - len(listed) + unlisted:
            yield [(f"and {_count(more, f'smaller {heading}')}", "dim")]


def _telling(rows: list[Any]) -> list[Any]:
    """The largest, and those that take the most inodes, however few their bytes."""
    by_inodes = sorted(range(len(rows)), key=lambda index: -rows[index]["inodes"])
    return [row for index, row in enumerate(rows) if index < _ROWS or index in by_inodes[: _ROWS // 3]]


def _bar(part: int, whole: int) -> Line:
    filled = min(_BAR, round(_BAR * part / whole)) if whole else 0
    return [("#" * filled, "cyan"), ("." * (_BAR - filled), "dim")]
