"""What has grown in an area, and when it will reach a limit at that rate."""

from typing import Dict, List, Optional, Tuple

from provision.agent.shared_walk.area_report import Forecast, Grown, Growth
from provision.agent.shared_walk.history import DAY, Measurement
from provision.agent.upkeep.ranking import depth_of, most_specific, parent_of
from provision.agent.upkeep.usage_sums import is_below

UNITS = ("bytes", "inodes")
_FOLDERS = (5, 3)  # how many to name for each unit
_HORIZON_DAYS = 365


def earlier_walks(history: List[Measurement], now: float) -> Tuple[Optional[Measurement], Optional[Measurement]]:
    """Those nearest to a day and to a week before `now`. In an area's first days there is only one, or none."""
    earlier = [one for one in history if one.time < now and one.owners]
    day, week = (min(earlier, key=lambda one: abs(now - days * DAY - one.time), default=None) for days in (1, 7))
    return day, week if week is not day and week and now - week.time > 2.5 * DAY else None


def growth(before: Measurement, now: Measurement) -> Growth:
    changes = _folder_changes(before, now)
    named: List[str] = []
    for unit, count in enumerate(_FOLDERS):
        named += list(most_specific({path: change[unit] for path, change in changes.items()}))[:count]
    folders: List[Grown] = []
    for path in sorted(set(named), key=depth_of, reverse=True):
        inner = [one for one in folders if is_below(one.name, path)]
        size, inodes = (
            changes[path][0] - sum(one.bytes for one in inner),
            changes[path][1] - sum(one.inodes for one in inner),
        )
        is_new = bool(path) and path not in before.folders and not before.floor[1]
        folders += [Grown(path, size, inodes, is_new, bool(inner))] if size > 0 or inodes > 0 else []
    owners = []
    for name in {*before.owners, *now.owners}:
        size, inodes = _minus(now.owners.get(name, [0, 0]), before.owners.get(name, [0, 0]))
        owners += [Grown(name, size, inodes, name not in before.owners, False)] if size or inodes else []
    size, inodes = changes[""]
    return Growth(before.time, size, inodes, sorted(folders, key=_largest_first), sorted(owners, key=_largest_first))


def _folder_changes(before: Measurement, now: Measurement) -> Dict[str, List[int]]:
    """A folder that was too small to be kept counts with the most that it can have had. What is in it is not named."""
    changes = {"": _minus([now.bytes, now.inodes], [before.bytes, before.inodes])}
    for path, amounts in now.folders.items():
        if path in before.folders:
            changes[path] = _minus(amounts, before.folders[path])
        elif "/" not in path or parent_of(path) in before.folders:
            changes[path] = [max(0, change) for change in _minus(amounts, before.floor)]
    return changes


def _minus(one: List[int], other: List[int]) -> List[int]:
    return [one[0] - other[0], one[1] - other[1]]


def _largest_first(grown: Grown) -> Tuple[int, int, str]:
    return -grown.bytes, -grown.inodes, grown.name


def forecast(
    history: List[Measurement], now: Measurement, path: str, unit: int, limit: int, is_filesystem: bool
) -> Optional[Forecast]:
    """At the rate of the last week, or since a clean-up in it. None for a folder that was not measured."""
    used = _amount(now, path, unit)
    if used is None:
        return None
    known = [one for one in history if now.time - one.time > DAY / 2 and _amount(one, path, unit) is not None]
    before = min(known, key=lambda one: abs(now.time - 7 * DAY - one.time), default=None)
    week = [one for one in known if before and one.time >= before.time]
    lowest = min(week, key=lambda one: _amount(one, path, unit) or 0, default=None)
    before = lowest if lowest and (_amount(lowest, path, unit) or 0) < used else before
    rate = (used - (_amount(before, path, unit) or 0)) * DAY / (now.time - before.time) if before else None
    days = (limit - used) / rate if rate and rate > 0 and used <= limit else None
    reached = now.time + days * DAY if days is not None and days < _HORIZON_DAYS else None
    return Forecast(path, UNITS[unit], limit, used, rate, reached, is_filesystem)


def _amount(measurement: Measurement, path: str, unit: int) -> Optional[int]:
    amounts = measurement.folders.get(path) if path else [measurement.bytes, measurement.inodes]
    return amounts[unit] if amounts else None
