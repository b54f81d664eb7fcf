"""The geometry of the charts of growth over time. Coordinates are percentages of the plot, from its top left."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from provision.agent.shared_walk.area_report import AreaReport, DayUsage
from provision.cli.job_text import LATEST_TIME, day
from provision.cli.status_page.limits import share
from provision.cli.usage_text import bounded, number_text

_GAP_SECONDS = 2.5 * 86400  # one missed night is no gap
_TREND_DAYS = 30

Item = TypeVar("Item")
Point = tuple[float, float]


class Chart(NamedTuple):
    line: str  # these three are SVG paths
    fill: str
    gaps: str
    last: Point
    levels: list[tuple[float, str]]  # the grid's lines, with their labels
    dates: list[tuple[float, str]]
    limit: tuple[float, str] | None


def measured_days(area: AreaReport) -> list[DayUsage]:
    """Oldest first, and without those whose time can't be right."""
    days = {one.time: one for one in area.history if 0 < one.time < LATEST_TIME}
    return [days[time] for time in sorted(days)]


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly, with the first and the last."""
    most = max(2, most)
    if len(items) <= most:
        return list(items)
    return [items[index * (len(items) - 1) // (most - 1)] for index in range(most)]


def chart(area: AreaReport, days: Sequence[DayUsage], unit: str, points: int) -> Chart:
    values = [max(0, bounded(getattr(one, unit))) for one in days]
    limits = [one for one in area.forecasts if one.unit == unit and one.path in ("", ".", area.path)]
    # A limit far above the line would flatten it.
    limit = min((one.limit for one in limits if 0 < one.limit <= 2 * max(values)), default=0)
    highest = max(*values, limit, 1)
    step = _step(highest, unit)
    top = step * (highest // step + 1)
    start, span = days[0].time, days[-1].time - days[0].time

    def height(value: float) -> float:
        return round(100 - 100 * share(value, top), 1)

    runs: list[list[Point]] = []
    earlier = 0
    for index in spread(range(len(days)), points):
        if not runs or any(days[at + 1].time - days[at].time > _GAP_SECONDS for at in range(earlier, index)):
            runs.append([])
        across = 100 * (days[index].time - start) / span if span else 50
        runs[-1].append((round(across, 1), height(values[index])))
        earlier = index
    dates = {day(start + span * across / 100): across for across in (50, 0, 100)} if span else {day(start): 50}
    return Chart(
        line="".join(f"M{_path(run)}h0" for run in runs),  # h0 makes a lone point a dot
        fill=f"M{runs[0][0][0]:g} 100 {' '.join(map(_path, runs))}V100z",
        gaps="".join(f"M{_path([one[-1], other[0]])}" for one, other in pairwise(runs)),
        last=runs[-1][-1],
        levels=[(height(step * n), _label(step * n, unit)) for n in range(int(top // step) + 1)],
        dates=[(across, text) for text, across in dates.items()],
        limit=(height(limit), number_text(limit, unit)) if limit else None,
    )


def trend(days: Sequence[DayUsage], owner: str) -> str:
    """The path of one owner's bytes in the last month, from 0 up to their highest; empty if it has no two points."""
    recent = [one for one in days if one.owners and days[-1].time - one.time <= _TREND_DAYS * 86400]
    values = [one.owners.get(owner, 0) for one in recent]
    if len(recent) < 2 or max(values) <= 0:
        return ""
    start, span, top = recent[0].time, recent[-1].time - recent[0].time, max(values)
    points = spread(list(zip(recent, values, strict=True)), _TREND_DAYS)
    return "M" + _path(
        [(round(100 * (one.time - start) / span), round(100 - 100 * share(n, top))) for one, n in points]
    )


def _path(points: Sequence[Point]) -> str:
    return " ".join(f"{across:g} {down:g}" for across, down in points)


def _step(highest: float, unit: str) -> int:
    """A round distance between the grid's lines, of which there are at most five."""
    scale: int = 1024 ** int(math.log(max(1, highest / 2), 1024)) if unit == "bytes" else 1
    steps = (scale * digit * 10**power for power in range(19) for digit in (1, 2, 5))
    return int(next(step for step in steps if highest < 4 * step))


def _label(value: int, unit: str) -> str:
    if unit == "bytes":
        return number_text(value).replace(".0 ", " ")
    size, letter = next(pair for pair in ((10**9, "G"), (10**6, "M"), (1000, "K"), (1, "")) if pair[0] <= max(value, 1))
    return f"{value / size:g}{letter}"
