"""Reversing a permission sync from its log. An entry that has changed since stays as it is."""

import stat
from typing import Any, Iterator, List, Sequence

from provision.agent.bulk import Bulk, Workbench
from provision.agent.upkeep.mending import Mend, in_batches
from provision.agent.upkeep.perms_log import read_backwards
from provision.agent.upkeep.restore_job import RestoreJob
from provision.agent.upkeep.telling import entries, find_root, report_changes, such_as
from provision.agent.walk.coordinator import Walk
from provision.agent.walk.folders import Root
from provision.agent.walk.job import ACT, Order
from provision.agent.walk.limits import Pace


class PermsRestored(Bulk[None]):
    def __init__(self, log: str, roots: Sequence[Sequence[Any]]) -> None:
        self.log, self.roots = log, [Root(*root) for root in roots]

    def perform(self, bench: Workbench) -> None:
        report = bench.writer.report
        for root in self.roots:
            if find_root(bench.writer.view, root.path, to_write=True) != root:
                report.attention.append(f"left as it is: {root.path}: it is no longer the same folder")
        closing: List[Mend] = []
        with Walk(RestoreJob, bench.is_preview, self.roots, Pace(), bench.pulse) as walk:
            tally = walk.tally
            walk.describe = lambda: f"{tally['restored']:,} restored"
            try:
                walk.run(self._orders(closing))
                for mend in sorted(closing, key=lambda mend: -len(mend.path)):
                    walk.run([[ACT, [mend]]])
            finally:
                report_changes(report, tally, "restored")
        if tally["left"]:
            report.attention.append(f"not restored: {entries(tally['left'])}{such_as(tally, 'left')}")
        if tally["gone"]:
            report.warnings.append(f"moved or deleted since the run: {entries(tally['gone'])}{such_as(tally, 'gone')}")

    def _orders(self, closing: List[Mend]) -> Iterator[Order]:
        """Folders that will shut us out go into `closing`, to be done last."""
        for mends in read_backwards(self.log):
            closing += filter(_shuts_out, mends)
            yield from ([ACT, batch] for batch in in_batches([mend for mend in mends if not _shuts_out(mend)]))


def _shuts_out(mend: Mend) -> bool:
    return stat.S_ISDIR(mend.old_mode) and mend.old_mode & 0o500 != 0o500
