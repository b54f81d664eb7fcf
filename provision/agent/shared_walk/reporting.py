"""Reads the status folder's walks and histories for `status`."""

import os
import time
from typing import IO, Dict, Iterator, List, NamedTuple, Optional, Tuple

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.schedules.status_dir import opened_folder
from provision.agent.schedules.summary import Limit
from provision.agent.shared_walk.area import HISTORY_SUFFIX, WALK_SUFFIX, answers, area_key
from provision.agent.shared_walk.area_report import AreaReport, DayUsage, Forecast, Remaining
from provision.agent.shared_walk.growth import earlier_walks, forecast, growth
from provision.agent.shared_walk.history import Measurement, measurement_of, read_history, thinned
from provision.agent.shared_walk.left_behind import remaining_of
from provision.agent.shared_walk.published import CLOCK_SKEW_SECONDS, PublishedFile, Refused, list_files, read_file
from provision.agent.shared_walk.walk_file import WalkFile
from provision.agent.tools.walk.folders import Root
from provision.agent.upkeep.usage import below
from provision.agent.upkeep.usage_records import Usage

_OTHER_AREAS = 16  # beside those that the reader knows
_MAX_LEFT = 100


class AreaQuestion(NamedTuple):
    """Paths may hold `~` and `$VAR`."""

    status_dir: str
    areas: List[str]  # as the reader's inventory has them
    own_limits: List[Limit]  # likewise
    job_limits: List[Limit]  # as jobs have reported them; of two limits for one folder, the first counts
    left: List[str]  # logins
    max_entries: int  # to list for each of them


class AreaAnswer(NamedTuple):
    areas: List[AreaReport]
    refused: List[Refused]


class _Newest(NamedTuple):
    walk: WalkFile  # closed by now
    usage: Usage
    left: List[Remaining]


class ReadAreas(Read[AreaAnswer]):
    def __init__(self, question: AreaQuestion) -> None:
        self._question = question
        self._refused: List[Refused] = []

    def read(self, context: ReadContext) -> AreaAnswer:
        self._context, view = context, context.view
        status_dir = view.resolve(view.expand(self._question.status_dir), follow=False)
        if view.entry(status_dir, follow=False) is None:
            return AreaAnswer([], [])
        roots = {
            area_key(view, root.path, status_dir): root for root in filter(None, map(self._root, self._question.areas))
        }
        own = [(self._root(limit.path), limit) for limit in self._question.own_limits]
        # A teammate's path is only compared, and never visited.
        self._limits = [*(limit._replace(path=root.path) for root, limit in own if root), *self._question.job_limits]
        with opened_folder(status_dir) as folder:
            by_area: Dict[str, List[PublishedFile]] = {key: [] for key in roots}
            for file in list_files(folder):
                if file.key in by_area or len(by_area) < len(roots) + _OTHER_AREAS:
                    by_area.setdefault(file.key, []).append(file)
            reports = [self._report(folder, key, files, roots.get(key)) for key, files in by_area.items()]
        return AreaAnswer(sorted(filter(None, reports), key=lambda report: report.path), self._refused)

    def _root(self, path: str) -> Optional[Root]:
        view = self._context.view
        try:
            expanded = os.path.join(view.home, view.expand(path))
            real = view.resolve(expanded) if answers(expanded, self._context.heartbeat) else ""
            entry = view.fresh_entry(real) if real else None
        except (Failure, OSError):
            return None
        return Root(real, entry.inode) if entry else None

    def _report(self, folder: int, key: str, files: List[PublishedFile], root: Optional[Root]) -> Optional[AreaReport]:
        newest: Optional[_Newest] = None
        measurements: List[Measurement] = []

        def read_walk(file: IO[bytes]) -> Optional[_Newest]:
            walk = WalkFile(file)
            is_newer = (
                (newest.walk.header.ended if newest else 0) < walk.header.ended < time.time() + CLOCK_SKEW_SECONDS
            )
            if walk.header.key != key or not is_newer:
                return None
            usage, heartbeat, limit = walk.usage(), self._context.heartbeat, self._question.max_entries
            # An account that has been deleted shows as its number.
            gone = [row for row in usage.measured[0].owners if row.owner in self._question.left or row.owner.isdigit()]
            return _Newest(
                walk, usage, [remaining_of(row, walk, usage, root, limit, heartbeat) for row in gone[:_MAX_LEFT]]
            )

        for file in files:
            self._context.heartbeat.checkpoint(self._question.status_dir)
            if file.suffix == WALK_SUFFIX:
                newest = read_file(folder, file, read_walk, self._refused) or newest
        for file in (file for file in files if file.suffix == HISTORY_SUFFIX):
            self._context.heartbeat.checkpoint(self._question.status_dir)
            history = read_file(folder, file, read_history, self._refused)
            if newest and history and history.key == key:
                end = newest.walk.header.ended
                measurements = thinned([*measurements, *(one for one in history.measurements if one.time < end)], end)
        return newest and self._described(newest, measurements, root.path if root else newest.walk.header.root)

    def _described(self, newest: _Newest, history: List[Measurement], path: str) -> AreaReport:
        header, usage = newest.walk.header, newest.usage
        now = measurement_of(usage, header.ended)._replace(
            folders={row.path: [row.bytes, row.inodes] for row in usage.folders[1:]}
        )
        day, week = (before and growth(before, now) for before in earlier_walks(history, now.time))
        days = [
            DayUsage(one.time, one.bytes, one.inodes, {name: size for name, (size, _) in one.owners.items()})
            for one in (*history, now)
        ]
        return AreaReport(
            key=header.key,
            path=path,
            walked_by=newest.walk.walker,
            time=header.ended,
            bytes=now.bytes,
            inodes=now.inodes,
            closed=usage.closed,
            folders=usage.folders,
            owners=usage.measured[0].owners,
            since_yesterday=day,
            since_last_week=week,
            history=days,
            forecasts=list(self._forecasts(history, now, usage, path)),
            candidates=usage.candidates,
            wrong=header.wrong,
            left=newest.left,
        )

    def _forecasts(self, history: List[Measurement], now: Measurement, usage: Usage, area: str) -> Iterator[Forecast]:
        limits: Dict[Tuple[str, int], int] = {}
        for path, max_bytes, max_inodes in self._limits:
            for unit, amount in enumerate((max_bytes, max_inodes)) if is_within(path, area) else ():
                if amount is not None and below(path, area.rstrip("/")) not in usage.unmeasured:
                    limits.setdefault((below(path, area.rstrip("/")), unit), amount)
        yield from filter(
            None, (forecast(history, now, *place, amount, False) for place, amount in sorted(limits.items()))
        )
        for unit, (used, free) in enumerate(((now.bytes, usage.free_bytes), (now.inodes, usage.free_inodes))):
            filling = forecast(history, now, "", unit, used + free, True)
            if free >= 0 and filling and filling.reached and free < limits.get(("", unit), 1 << 64) - used:
                yield filling
