"""A year of an area's usage, in bounded space. Each walker keeps the nights that it walked, so a history is, like
every file in the status folder, only its owner's word. docs/developers/formats.md describes it."""

import itertools
import zlib
from typing import IO, Dict, Iterable, List, NamedTuple, Set

from provision.agent.shared_walk.packing import (
    DAMAGED,
    MAX_RECORD_BYTES,
    encoded,
    first_line,
    is_relative_path,
    read_first_line,
    unpack,
)
from provision.agent.upkeep.usage_records import Usage

DAY = 86400
KEPT_DAYS = 371  # so that a year ago is always among the weeks
_DETAILED_DAYS = 9
_KIND = "usage"
# For a recent walk, and for one of each earlier week: how many folders by each measure, and the bytes for them.
_RECENT, _WEEKLY = (500, 80_000), (60, 16_000)
_OWNERS = 200


class Measurement(NamedTuple):
    time: float
    bytes: int
    inodes: int
    owners: Dict[str, List[int]]  # bytes and inodes; empty where only the totals are kept
    folders: Dict[str, List[int]]
    floor: List[int]  # no folder that is left out has more bytes, or more inodes


class History(NamedTuple):
    key: str
    measurements: List[Measurement]  # oldest first


def measurement_of(usage: Usage, time: float) -> Measurement:
    top, owners = usage.folders[0], usage.measured[0].owners[:_OWNERS]
    folders = {row.path: [row.bytes, row.inodes] for row in usage.folders[1:]}
    whole = Measurement(
        time, top.bytes, top.inodes, {row.owner: [row.bytes, row.inodes] for row in owners}, folders, [0, 0]
    )
    return _trimmed(whole, *_RECENT, always={one.path for one in usage.measured} & set(folders))


def _trimmed(measurement: Measurement, count: int, room: int, always: Iterable[str] = ()) -> Measurement:
    folders, kept = measurement.folders, set(always)
    orders = [sorted(folders, key=lambda path: (-folders[path][unit], path)) for unit in (0, 1)]
    for pair in itertools.islice(zip(*orders), count):
        room -= sum(len(encoded([path, folders[path]])) for path in set(pair) - kept)
        if room < 0:
            break
        kept.update(pair)
    left_out = [measurement.floor, *(amounts for path, amounts in folders.items() if path not in kept)]
    floor = [max(amounts) for amounts in zip(*left_out)]
    return measurement._replace(folders={path: folders[path] for path in sorted(kept)}, floor=floor)


def thinned(measurements: Iterable[Measurement], now: float) -> List[Measurement]:
    """Recent walks stay whole, at most two a day and the newest. Of earlier ones, a day keeps its totals, and a week
    its owners and largest folders."""
    ordered = sorted((one for one in measurements if -DAY < now - one.time < KEPT_DAYS * DAY), key=lambda one: one.time)
    kept: List[Measurement] = []
    weeks: Set[float] = set()
    for one in ordered:
        is_recent = now - one.time < _DETAILED_DAYS * DAY
        span = DAY / 2 if is_recent else DAY
        if kept and one.time // span == kept[-1].time // span and one is not ordered[-1]:
            continue
        if is_recent:
            kept.append(one)
        elif one.owners and one.time // (7 * DAY) not in weeks:
            weeks.add(one.time // (7 * DAY))
            kept.append(_trimmed(one, *_WEEKLY))
        else:
            kept.append(one._replace(owners={}, folders={}, floor=[one.bytes, one.inodes]))
    return kept


def history_bytes(history: History) -> bytes:
    return first_line(_KIND) + zlib.compress(encoded(history))


def read_history(file: IO[bytes]) -> History:
    """Raises ValueError, with the reason."""
    read_first_line(file, _KIND)
    history = unpack(History, file.read(MAX_RECORD_BYTES))
    for one in history.measurements:
        pairs = [one.floor, *one.owners.values(), *one.folders.values()]
        if any(len(pair) != 2 for pair in pairs) or not all(path and is_relative_path(path) for path in one.folders):
            raise ValueError(DAMAGED)
    return history
