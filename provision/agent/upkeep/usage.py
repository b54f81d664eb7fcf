"""Measuring a folder, and the result of `disk_usage`."""

import contextlib
import os
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence, TypeVar

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.protocol import Result
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.job import ENTER, Order
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.tools.walk.overlay_walk import walk_roots
from provision.agent.upkeep.messages import entries, examples, such_as
from provision.agent.upkeep.ranking import depth_of
from provision.agent.upkeep.usage_job import UsageJob, UsagePlan
from provision.agent.upkeep.usage_records import FolderUsage, OwnerUsage, Usage
from provision.agent.upkeep.usage_sums import LISTED_FOLDERS, UsageSums, by_bytes, by_inodes, is_below

_Row = TypeVar("_Row", FolderUsage, OwnerUsage)


class MeasureUsage(Read[Result]):
    def __init__(
        self, root: Root, depth: int, limits: WalkLimits, known: Optional[Usage] = None, rest: Sequence[str] = ()
    ) -> None:
        """With `known`, which has the root as its only measured folder, only the folders in `rest` are walked."""
        self.root, self.depth, self.limits, self.known, self.rest = root, depth, limits, known, rest

    def read(self, context: ReadContext) -> Result:
        plan = UsagePlan([("", self.depth)], self.depth)
        with Walk(UsageJob, plan, [self.root], self.limits, context.heartbeat) as walk:
            sums, tally = UsageSums(walk, plan), walk.tally

            def add(findings: List[Any]) -> List[Order]:
                for finding in findings:
                    sums.add(finding)
                return []

            walk.on_findings, walk.progress_line = add, lambda: f"{tally['scanned']:,} scanned"
            if self.known:
                walk.run(self._orders_for_rest(walk))
            else:
                walk_roots(walk, context.view)
            parts = [sums.usage(), *([self.known] if self.known else [])]
        context.report.warnings += walk.warnings()
        if tally["unreadable"]:
            context.report.warnings.append(
                f"unreadable, so not counted: {entries(tally['unreadable'])}{such_as(tally, 'unreadable')}"
            )
        closed, mounts = max(0, parts[-1].closed - len(self.rest)), sum(part.mounts for part in parts)
        if closed:
            context.report.warnings.append(f"closed to the group, so not counted: {closed:,} of the area's folders")
        return {
            **self._tables(parts),
            "unreadable": tally["unreadable"] + closed,
            "skipped": {**({"mount": mounts} if mounts else {}), **tally.under("skipped")},
            "sample": {"unreadable": examples(tally, "reason", "unreadable")},
        }

    def _orders_for_rest(self, walk: Walk) -> Iterator[Order]:
        for path in self.rest:
            walk.checkpoint()
            with contextlib.suppress(OSError):
                walk.job.opener.on_same_filesystem(0, path)
                yield [ENTER, 0, path]

    def _tables(self, parts: List[Usage]) -> Result:
        owners = _added(row for part in parts for row in part.measured[0].owners)
        rows = _added(row for part in parts for row in part.folders if 0 < depth_of(row.path) <= self.depth)
        folders = sorted({*rows[:LISTED_FOLDERS], *sorted(rows, key=by_inodes)[:LISTED_FOLDERS]}, key=by_bytes)
        count = max(len(rows), *(sum(part.measured[0].subfolders[: self.depth]) for part in parts))
        return {
            "path": self.root.path,
            "bytes": sum(row.bytes for row in owners),
            "inodes": sum(row.inodes for row in owners),
            "folders": [_listed(row, path=os.path.join(self.root.path, row.path)) for row in folders],
            "more_folders": count - len(folders),
            "owners": [_listed(row, owner=row.owner) for row in owners],
        }


def usage_below(usage: Usage, path: str, depth: int) -> Optional[Usage]:
    """As if the folder `path` were the root. None unless it was measured to that depth."""
    for measured in usage.measured:
        if measured.path == path and path not in usage.unmeasured and len(measured.subfolders) >= depth:
            rows = [row._replace(path=below(row.path, path)) for row in usage.folders if is_below(row.path, path)]
            # Of closed folders and mounts, only the area's counts are known.
            counts = {"closed": 0, "mounts": 0} if path else {}
            return usage._replace(folders=rows, measured=[measured._replace(path="")], **counts)  # type: ignore[arg-type]
    return None


def below(path: str, folder: str) -> str:
    """`path`, which is within `folder`, relative to that."""
    return path[len(folder) :].lstrip("/")


def _added(rows: Iterable[_Row]) -> List[_Row]:
    """One row for each name, largest first."""
    sums: Dict[str, _Row] = {}
    for row in rows:
        old = sums.get(row[0])
        sums[row[0]] = old._replace(bytes=old.bytes + row.bytes, inodes=old.inodes + row.inodes) if old else row
    return sorted(sums.values(), key=by_bytes)


def _listed(row: _Row, **name: str) -> Result:
    return {**name, "bytes": row.bytes, "inodes": row.inodes}
