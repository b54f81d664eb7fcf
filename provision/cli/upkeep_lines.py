"""Formats the results of perms, git_gc and disk_usage. They come from a target, so they may be malformed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from provision.agent.protocol import Change, Result
from provision.agent.upkeep.amounts import size_text
from provision.cli.terminal import Line, counted

_ROWS = 15
_BAR = 12
_EXAMPLES = 5
_REASONS = {
    "changed": "changed meanwhile",
    "hardlink": "with a hard link elsewhere",
    "mount": "on another filesystem",
    "setid": "setuid or setgid",
}


@dataclass(frozen=True)
class UpkeepReport:
    """One result, shown under the name of its folder. It replaces the list of changes and the loop's label."""

    result: Result
    changes: Sequence[Change]
    is_preview: bool
    verbosity: int
    with_tilde: Callable[[str], str]

    def lines(self) -> list[Line]:
        formatter = _formatter(self.result)
        try:
            return list(formatter(self)) if formatter else []
        except (AttributeError, LookupError, TypeError, ValueError):
            return [[("the target sent a malformed result; -vv shows it", "magenta")]]

    @property
    def roots(self) -> list[str]:
        return [str(path) for path in self.result.get("paths", [self.result.get("path")]) if path]

    def heading(self, text: str) -> Line:
        return [(", ".join(map(self.with_tilde, self.roots)), "bold"), f": {text}"] if self.roots else [text]

    def short(self, path: str) -> str:
        if len(self.roots) != 1:
            return self.with_tilde(path)
        return "." if path == self.roots[0] else self.with_tilde(path.removeprefix(self.roots[0].rstrip("/") + "/"))

    def examples(self, rows: Sequence[Any]) -> Sequence[Any]:
        return rows if self.verbosity else rows[:_EXAMPLES]


def is_upkeep(result: Result) -> bool:
    return _formatter(result) is not None


def found_nothing(result: Result) -> bool:
    """Whether this is a sync or a packing that had no work, and passed over only what it was told to."""
    formatter, skipped = _formatter(result), result.get("skipped")
    if formatter is _perms:
        return (
            result["fixed"] == 0 and not result["foreign"] and isinstance(skipped, dict) and {*skipped} <= {"excluded"}
        )
    return formatter is _git_gc and result["collected"] == [] and not skipped


def _formatter(result: Result) -> Callable[[UpkeepReport], Iterator[Line]] | None:
    if {"scanned", "fixed", "foreign"} <= result.keys():
        return _perms
    if {"collected", "inodes_before"} <= result.keys():
        return _git_gc
    return _disk_usage if {"folders", "owners", "inodes"} <= result.keys() else None


def _number(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 1 << 80:
        raise ValueError(value)
    return value


def _more(count: int, what: str = "more") -> Iterator[Line]:
    if count > 0:
        yield [(f"  and {count:,} {what}", "dim")]


def _perms(report: UpkeepReport) -> Iterator[Line]:
    result = report.result
    counts = f"{_number(result['scanned']):,} scanned, {_number(result['fixed']):,}"
    walk = result.get("walk")
    source = f", from the walk by {walk['by']}" if walk and walk["from_list"] else ""
    yield report.heading(f"{counts} {'to fix' if report.is_preview else 'fixed'}{source}")
    groups = result.get("groups") or {}  # a job that an earlier release installed has none
    listed, by_change = report.examples(report.changes), dict[str, list[str]]()
    for change in listed:
        by_change.setdefault(change.detail, []).append(change.path)
    for detail, paths in by_change.items():
        yield [(f"  {detail}", "dim")]
        yield from ([f"    {report.short(path)}"] for path in paths)
    if listed and result["fixed"] > len(listed):
        tops = [f"{_number(row['entries']):,} in {report.short(str(row['folder']))}" for row in groups.get("fixed", [])]
        in_all = f"; in all, {', '.join(report.examples(tops))}" * (len(tops) > 1)
        yield from _more(result["fixed"] - len(listed), f"more{in_all}")
    if foreign := sum(map(_number, result["foreign"].values())):
        yield [f"  {foreign:,} for others to fix"]
        rows = groups.get("foreign", [])
        for row in report.examples(rows):
            where = f"{_number(row['entries']):,} in {report.short(str(row['folder']))}"
            yield [f"    {row['owner']}: {where}", (f", such as {report.short(str(row['example']))}", "dim")]
        yield from _more(foreign - sum(row["entries"] for row in report.examples(rows)) if rows else 0)
        for entry in [] if rows else report.examples(result["sample"]["foreign"]):
            yield [f"    {report.short(str(entry['path']))}", (f" ({entry['owner']})", "dim")]
    if skipped := [f"{_number(count):,} {_REASONS.get(why, why)}" for why, count in result["skipped"].items()]:
        yield [(f"  left alone: {', '.join(skipped)}", "dim")]


def _git_gc(report: UpkeepReport) -> Iterator[Line]:
    result = report.result
    collected, clones, skipped = result["collected"], counted(_number(result["clones"]), "clone"), result["skipped"]
    if not len(collected):
        yield report.heading(f"{clones}, none needs packing" if result["clones"] else "no clones to pack")
    elif result["inodes_after"] is None:
        yield report.heading(f"{len(collected):,} of {clones} to pack")
    else:
        yield report.heading(f"packed {len(collected):,} of {clones}")
        inodes, size = (_number(result[f"{u}_before"]) - _number(result[f"{u}_after"]) for u in ("inodes", "bytes"))
        space = f"and {size_text(size)}" if size >= 0 else f"but used {size_text(-size)} more"
        yield [f"  freed {inodes:,} inodes {space}"]
    details = {change.path.removeprefix("git gc in "): change.detail for change in report.changes}
    for path in report.examples(collected):
        yield [f"  {report.short(str(path))} ", (details.get(path, ""), "dim")]
    yield from _more(len(collected) - len(report.examples(collected)))
    for clone in report.examples(skipped):
        yield [("  skipped ", "dim"), report.short(str(clone["path"])), (f": {clone['reason']}", "dim")]
    yield from _more(len(skipped) - len(report.examples(skipped)), "more skipped")


def _disk_usage(report: UpkeepReport) -> Iterator[Line]:
    result = report.result
    size, inodes = _number(result["bytes"]), _number(result["inodes"])
    source = f", from the walk by {result['walk']['by']}" if "walk" in result else ""
    yield report.heading(f"{size_text(size)} in {counted(inodes, 'inode')}{source}")
    width = max(len("inodes"), len(f"{inodes:,}"))
    for heading, field, unlisted in (("folder", "path", _number(result["more_folders"])), ("owner", "owner", 0)):
        rows = sorted(result[f"{heading}s"], key=lambda row: (-_number(row["bytes"]), -_number(row["inodes"])))
        if not rows or inodes == 1:
            continue
        listed = rows if report.verbosity else _largest(rows)
        yield [(f"{'size':>10} {'':{_BAR}}  {'inodes':>{width}} {'':{_BAR}}  {heading}", "dim")]
        for row in listed:
            yield [
                *(f"{size_text(row['bytes']):>10} ", *_bar(row["bytes"], size)),
                *(f"  {row['inodes']:>{width},} ", *_bar(row["inodes"], inodes)),
                f"  {report.short(str(row[field]))}",
            ]
        if more := len(rows) - len(listed) + unlisted:
            yield [(f"  and {counted(more, f'smaller {heading}')}", "dim")]


def _largest(rows: list[Any]) -> list[Any]:
    """The largest, and those that take the most inodes, however few their bytes."""
    by_inodes = sorted(range(len(rows)), key=lambda index: -rows[index]["inodes"])
    return [row for index, row in enumerate(rows) if index < _ROWS or index in by_inodes[: _ROWS // 3]]


def _bar(part: int, whole: int) -> Line:
    filled = min(_BAR, round(_BAR * part / whole)) if whole else 0
    return [("#" * filled, "cyan"), ("." * (_BAR - filled), "dim")]
