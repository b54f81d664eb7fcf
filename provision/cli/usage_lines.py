"""An area's usage on the screen: what grew, when a limit will be reached, and what might go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from provision.agent.shared_walk.area_report import AreaReport, Growth, Remaining
from provision.agent.upkeep.usage_records import UNTOUCHED_DAYS, FolderUsage
from provision.cli import job_text
from provision.cli.terminal import Line, counted
from provision.cli.usage_text import amount_text, forecast_text, grown_label, is_over, limit_text, signed_text

_ROWS = 3
_SOON_SECONDS = 14 * 86400
_LABEL = 16


def usage_lines(area: AreaReport, now: float, is_verbose: bool) -> Iterator[Line]:
    rows = None if is_verbose else _ROWS
    closed = f", without what is in {counted(area.closed, 'closed folder')}" * bool(area.closed)
    yield _labelled("Holds", [f"{amount_text(area.bytes)} in {amount_text(area.inodes, 'inodes')}", (closed, "dim")])
    if is_verbose:
        yield from _block(
            "Owners", [_row(row.bytes, f"{row.owner}, {amount_text(row.inodes, 'inodes')}") for row in area.owners]
        )
    for growth, days, label in (
        (area.since_yesterday, 1, "Since yesterday"),
        (area.since_last_week, 7, "Since last week"),
    ):
        if growth:
            is_usual = abs((area.time - growth.since) / 86400 - days) < days / 2 and now - area.time < 1.5 * 86400
            since = label if is_usual else f"Since {job_text.ago(growth.since, now)}"
            yield from _block(since, list(_growth(growth, rows)))
    for forecast in area.forecasts:
        is_soon = forecast.reached is not None and forecast.reached - now < _SOON_SECONDS
        text = f"{forecast.path}: " * bool(forecast.path) + f"{limit_text(forecast)}; {forecast_text(forecast)}"
        yield _labelled("Limit", [(text, "bold magenta" if is_over(forecast) else "yellow" if is_soon else "")])
    found = area.candidates
    yield from _block("Largest files", [_row(file.bytes, file.path, file.owner) for file in found.largest_files[:rows]])
    yield from _block(
        "Untouched", [_row(row.bytes, row.path, _untouched(row, area.time)) for row in found.untouched[:rows]]
    )
    caches = [_row(row.bytes, row.path, row.owner) for row in found.caches[:rows]]
    in_all = (
        [_row(found.cache_bytes, f"in all {found.cache_count:,} caches")] if found.cache_count > len(caches) else []
    )
    yield from _block("Caches", [*caches, *in_all])
    crowded: list[Line] = [
        [f"{row.inodes:>10,}  {row.path}", (f"  {row.owner}", "dim")] for row in found.most_inodes[:rows]
    ]
    yield from _block("Most inodes", crowded)
    for remaining in area.left:
        yield from _block("Has left", list(_remaining(remaining, rows)))


def _labelled(label: str, line: Line) -> Line:
    return ["    ", (f"{label:<{_LABEL}} ", "dim"), *line]


def _block(label: str, lines: Sequence[Line]) -> Iterator[Line]:
    return (_labelled("" if index else label, line) for index, line in enumerate(lines))


def _row(size: int, text: str, note: str = "") -> Line:
    return [f"{amount_text(size):>10}  {text}", (f"  {note}", "dim")]


def _growth(growth: Growth, rows: int | None) -> Iterator[Line]:
    if not (growth.bytes or growth.inodes or growth.folders):
        yield ["no change"]
        return
    owners = ", ".join(f"{one.name} {signed_text(one.bytes)}" for one in growth.owners[:rows] if one.bytes > 0)
    yield [f"{signed_text(growth.bytes)} and {signed_text(growth.inodes, 'inodes')} inodes", (f"  {owners}", "dim")]
    most_inodes = max(growth.folders, key=lambda one: one.inodes, default=None)
    for one in growth.folders:
        if one in growth.folders[:rows] or one is most_inodes:
            inodes = f"  {signed_text(one.inodes, 'inodes')} inodes" * bool(one.inodes)
            yield [f"{signed_text(one.bytes):>10}  {grown_label(one)}", (inodes, "dim")]


def _untouched(row: FolderUsage, now: float) -> str:
    was_read = now - row.read < UNTOUCHED_DAYS * 86400
    return f"{row.owner}, last changed {job_text.day(row.changed)}" + f", but read {job_text.day(row.read)}" * was_read


def _remaining(remaining: Remaining, rows: int | None) -> Iterator[Line]:
    owned = f"{amount_text(remaining.bytes)} in {amount_text(remaining.inodes, 'inodes')}"
    yield [
        f"{remaining.owner} still owns {owned}" + f", of which {remaining.wrong:,} are wrong" * bool(remaining.wrong)
    ]
    paths = remaining.entries or [row.path for row in remaining.largest]
    yield from ([f"  {path or '.'}"] for path in paths[:rows])
    yield [("  --left-entries FILE writes a list for the site's administrators", "dim")]
