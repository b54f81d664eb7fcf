"""Formats the changes of one task: one line for each, or folded to fit a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from provision.agent.protocol import Change
from provision.cli.terminal import Line

_LISTED_CHANGES = 12
_LISTED_GROUPS = 30
_LINES_OF_NEW_PATHS = 2
_LINES_OF_OLD_PATHS = 12
_LINKS_WITH_DESTINATION = 2
_MIN_WIDTH = 69  # as with 80 columns, so that a narrow terminal wraps paths and does not hide them
_SHORT_DIFF_LINES = 10
_TEXT_FOLDED = "(text folded)"


@dataclass
class ChangeLines:
    lines: list[Line]
    is_folded: bool = False  # something is left out that -v shows


def listed(changes: Sequence[Change], unlisted: int, is_preview: bool, shows_all: bool) -> ChangeLines:
    """`unlisted` counts the changes that the target did not name."""
    shown = changes if shows_all or any(change.diff for change in changes) else changes[:_LISTED_CHANGES]
    lines = [line for change in shown for line in _one(change, is_preview)]
    return ChangeLines([*lines, *_more(unlisted + len(changes) - len(shown))])


def folded(changes: Sequence[Change], unlisted: int, is_preview: bool, width: int, has_diff: bool) -> ChangeLines:
    """Paths with the same change share a line. No diff is left out, nor under --diff where a link leads."""
    outer, inside = _outermost(changes, keeps_links=has_diff)
    result = ChangeLines([], bool(inside) or any(change.detail == _TEXT_FOLDED for change in outer))
    for number, group in enumerate(_grouped(outer)):
        is_link = group[0].verb == "link"
        if number >= _LISTED_GROUPS and not (group[0].diff or (is_link and has_diff)):
            unlisted += sum(1 + inside[change] for change in group)
            result.is_folded = True
        elif len(group) == 1 or (is_link and (has_diff or len(group) <= _LINKS_WITH_DESTINATION)):
            for change in group:
                result.lines += _one(change._replace(path=_counted(change, inside[change])), is_preview)
        else:
            lines, left = _packed(group, inside, is_preview, max(width, _MIN_WIDTH))
            result.lines += lines
            result.is_folded |= bool(left) or is_link
    result.lines += _more(unlisted)
    return result


def without_long_new_files(changes: Sequence[Change]) -> list[Change]:
    """For a shipped task: the text of a file that it creates replaces nothing of the user's."""
    if sum(change.diff.count("\n") for change in changes if change.verb == "create") <= _SHORT_DIFF_LINES:
        return list(changes)
    return [one._replace(diff="", detail=_TEXT_FOLDED) if one.verb == "create" and one.diff else one for one in changes]


def set_apart(detail: str) -> str:
    """For a terminal, where a detail must not read as one more path, even without colour."""
    return detail if not detail or detail.startswith(("-> ", "=> ", "(")) else f"({detail})"


def _more(count: int) -> list[Line]:
    return [[(f"and {count:,} more", "dim")]] if count > 0 else []


def _verb(change: Change, is_preview: bool) -> str:
    return f"would {change.verb} " if is_preview else f"{change.verb} "


def _one(change: Change, is_preview: bool) -> Iterator[Line]:
    first, *more = change.path.split("\n") if change.verb == "run" else [change.path]
    detail = change.detail and f" {change.detail}"
    yield [(_verb(change, is_preview), "dim"), first + (" ..." if more else ""), (detail, "dim")]
    for line in change.diff.removesuffix("\n").split("\n") if change.diff else []:
        yield ["  ", (line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "dim"))]


def _outermost(changes: Sequence[Change], keeps_links: bool) -> tuple[list[Change], Counter[Change]]:
    """Leaves out what is in a folder that is itself created or removed, and counts it for that folder."""
    folders = {(one.verb, one.path): one for one in changes if one.path.endswith("/") and not one.detail}
    outer, inside = [], Counter[Change]()
    for change in changes:
        verb = {"create": "create", "link": "create", "remove": "remove"}.get(change.verb, "")
        holder = next((folders[verb, parent] for parent in _parents(change.path) if (verb, parent) in folders), None)
        if holder and not change.diff and not (keeps_links and change.verb == "link"):
            inside[holder] += 1
        else:
            outer.append(change)
    return outer, inside


def _parents(path: str) -> list[str]:
    """The outermost first, each with its final slash."""
    return [path[: index + 1] for index, letter in enumerate(path[:-1]) if letter == "/"]


def _counted(change: Change, inside: int) -> str:
    return f"{change.path} ({inside:,} inside)" if inside else change.path


def _grouped(changes: Sequence[Change]) -> list[list[Change]]:
    groups: dict[object, list[Change]] = {}
    seen, round_number = set[str](), 0
    for index, change in enumerate(changes):
        if change.path in seen:  # so that the changes of one path keep their order
            seen, round_number = set(), round_number + 1
        seen.add(change.path)
        is_alone = change.diff or change.verb in ("run", "start") or not change.path.startswith(("/", "~"))
        key = index if is_alone else (round_number, change.verb, "" if change.verb == "link" else change.detail)
        groups.setdefault(key, []).append(change)
    return list(groups.values())


def _packed(group: Sequence[Change], inside: Counter[Change], is_preview: bool, width: int) -> tuple[list[Line], int]:
    """The lines, and how many paths did not fit. A folder that holds them all is named once."""
    first = group[0]
    verb, detail = _verb(first, is_preview), "" if first.verb == "link" else first.detail
    limit = _LINES_OF_NEW_PATHS if first.verb == "create" else _LINES_OF_OLD_PATHS
    shared = [folder for folder in _parents(first.path) if all(folder in _parents(one.path) for one in group)]
    folder = shared[-1] if len(shared) > 1 else ""
    start = folder and f"in {folder}: "
    names = [_counted(change, inside[change]).removeprefix(folder) for change in group]
    rows, used = [list[str]()], len(verb + start)
    for name in names:
        if rows[-1] and used + len(name) + 1 > width:
            if len(rows) == limit:
                break
            rows.append([])
            used = 2
        rows[-1].append(name)
        used += len(name) + 2
    left = len(names) - sum(map(len, rows))
    ending = (f" and {left:,} more" if left else "") + (detail and f" {detail}")
    lines: list[Line] = [
        [
            *([(verb, "dim"), start] if index == 0 else ["  "]),
            ", ".join(row),
            (ending, "dim") if index == len(rows) - 1 else ",",
        ]
        for index, row in enumerate(rows)
    ]
    return lines, left
