"""Adds up what the workers measured, by folder and by owner."""

import heapq
import itertools
import os
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.protocol import Result
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.external_sort import SortedLines
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.job import Order
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.tools.walk.overlay_walk import walk_roots
from provision.agent.tools.walk.tally import decode, encode
from provision.agent.upkeep.messages import entries, examples, such_as
from provision.agent.upkeep.usage_job import UsageJob
from provision.agent.view import user_name

LISTED_FOLDERS = 100  # the largest by bytes, and as many by inodes
_HELD_FOLDERS = 20000
_BLOCK_BYTES = 512


class _Row(NamedTuple):
    name: str
    bytes: int
    inodes: int


class MeasureUsage(Read[Result]):
    def __init__(self, root: Root, depth: int, limits: WalkLimits) -> None:
        self.root, self.depth, self.limits = root, depth, limits

    def read(self, context: ReadContext) -> Result:
        with Walk(UsageJob, self.depth, [self.root], self.limits, context.heartbeat) as walk:
            sums = _Sums(walk)
            walk.on_findings, walk.progress_line = sums.on_findings, lambda: f"{walk.tally['scanned']:,} scanned"
            walk_roots(walk, context.view)
            sums.add_linked()
            folders, tally = sums.largest_folders(), walk.tally
        context.report.warnings += walk.warnings()
        owners = _by_size(_Row(user_name(uid), size, inodes) for uid, (size, inodes) in sums.owners.items())
        if tally["unreadable"]:
            context.report.warnings.append(
                f"unreadable, so not counted: {entries(tally['unreadable'])}{such_as(tally, 'unreadable')}"
            )
        return {
            "path": self.root.path,
            "bytes": sum(row.bytes for row in owners),
            "inodes": sum(row.inodes for row in owners),
            "folders": [_listed(row, path=os.path.join(self.root.path, row.name)) for row in folders],
            "more_folders": sums.folder_count - len(folders),
            "owners": [_listed(row, owner=row.name) for row in owners],
            "unreadable": tally["unreadable"],
            "skipped": tally.under("skipped"),
            "sample": {"unreadable": examples(tally, "unreadable", "reason")},
        }


def _listed(row: _Row, **name: str) -> Result:
    return {**name, "bytes": row.bytes, "inodes": row.inodes}


def _by_size(rows: Iterable[_Row]) -> List[_Row]:
    return sorted(rows, key=lambda row: (-row.bytes, -row.inodes, row.name))


class _Sums:
    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self.owners: Dict[int, List[int]] = {}
        self.folder_count = 0
        self._folders: Dict[str, List[int]] = {}
        self._spilled, self._linked = SortedLines(), SortedLines()

    def on_findings(self, findings: List[Any]) -> List[Order]:
        for folder, uid, blocks, inodes, inode in findings:
            if inode is None:
                self._add(folder, uid, blocks, inodes)
            else:
                self._linked.add(b"%x " % inode + encode([folder, uid, blocks, inodes]))
        return []

    def add_linked(self) -> None:
        """Each counts once, for the first of its folders in sort order."""
        for _, lines in itertools.groupby(self._linked.drain(), lambda line: line[: line.index(b" ")]):
            self._walk.checkpoint()
            self._add(*decode(next(lines).partition(b" ")[2]))

    def _add(self, folder: str, uid: int, blocks: int, inodes: int) -> None:
        totals = [self.owners.setdefault(uid, [0, 0])]
        while folder:
            totals.append(self._folders.setdefault(folder, [0, 0]))
            folder = folder.rpartition("/")[0]
        for total in totals:
            total[0] += blocks * _BLOCK_BYTES
            total[1] += inodes
        if len(self._folders) > _HELD_FOLDERS:
            self._spill()

    def _spill(self) -> None:
        for name, total in self._folders.items():
            self._spilled.add(encode([name, *total]))
        self._folders = {}

    def _all_folders(self) -> Iterator[_Row]:
        self._spill()
        for name, group in itertools.groupby(map(decode, self._spilled.drain()), lambda part: part[0]):
            self._walk.checkpoint()
            self.folder_count += 1
            parts = list(group)
            yield _Row(name, sum(part[1] for part in parts), sum(part[2] for part in parts))

    def largest_folders(self) -> List[_Row]:
        rows = self._all_folders()
        kept: List[_Row] = []
        for batch in iter(lambda: list(itertools.islice(rows, 5000)), []):
            by_size = _by_size([*kept, *batch])
            kept = list({*by_size[:LISTED_FOLDERS], *heapq.nlargest(LISTED_FOLDERS, by_size, lambda row: row.inodes)})
        return _by_size(kept)
