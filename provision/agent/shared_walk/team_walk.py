"""The walker's part: one walk that syncs its own entries, and publishes the rest for the team."""

import os
import time
from typing import Any, List, Optional, Sequence, Set

from provision.agent.apply.actions import ReadContext
from provision.agent.shared_walk.area import SharedArea
from provision.agent.shared_walk.area_report import WrongFolder
from provision.agent.shared_walk.owner_lists import CLOSED, ENTRY, MAX_OWNERS, ListWriter
from provision.agent.shared_walk.published import extend_history, publish_walk, remove_outdated
from provision.agent.shared_walk.walk_file import WalkHeader
from provision.agent.shared_walk.walk_job import LISTED, SYNCED, TeamWalkJob
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.walk.coordinator import Walk, root_orders
from provision.agent.tools.walk.job import ENTER, Order
from provision.agent.tools.walk.overlay_walk import require_roots
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.fix import Fix
from provision.agent.upkeep.perms_job import Policy
from provision.agent.upkeep.perms_sync import FixCollector, SyncPerms, wrong_by_folder
from provision.agent.upkeep.ranking import depth_of
from provision.agent.upkeep.usage_job import UsagePlan
from provision.agent.upkeep.usage_records import Usage
from provision.agent.upkeep.usage_sums import UsageSums, is_below
from provision.agent.view import user_name

_TREE_DEPTH = 6
_MIN_LEVELS, _MAX_LEVELS = 3, 8  # members may ask for different depths
_MAX_MEASURED = 20
_WRONG_FOLDERS, _MAX_EXAMPLE = 300, 1000


class TeamWalk(SyncPerms):
    def __init__(self, sync: SyncPerms, area: SharedArea, folders: Sequence[str], depth: int) -> None:
        """`folders`, below the root, are measured as fully as the root is."""
        super().__init__(sync.roots, sync.policy, sync.all_links, sync.limits)
        levels = min(max(depth, _MIN_LEVELS), _MAX_LEVELS)
        measured = [(path, levels) for path in sorted({"", *folders})[:_MAX_MEASURED]]
        deepest = max(_TREE_DEPTH, *(depth_of(path) + levels for path, _ in measured))
        self._area, self._usage_plan = area, UsagePlan(measured, deepest, finds_candidates=True)
        self.header: Optional[WalkHeader] = None  # once the walk is done
        self.is_published = False

    def _new_walk(self, policy: Policy, heartbeat: Heartbeat) -> Walk:
        policy = policy._replace(has_acls=[*policy.has_acls] * 3, devices=[*policy.devices] * 3)
        return Walk(TeamWalkJob, [policy, self._usage_plan, self._area.gid], [*self.roots] * 3, self.limits, heartbeat)

    def _for_undo(self, fixes: List[Fix]) -> List[Fix]:
        return [fix._replace(root=0) if fix.root else fix for fix in fixes]

    def _cover(self, walk: Walk, collector: FixCollector, context: ReadContext) -> None:
        started, sums, lists = time.time(), UsageSums(walk, self._usage_plan), ListWriter()
        is_ours, measured = collector.claims_linked, [path for path, _ in self._usage_plan.measured if path]
        unmeasured: Set[str] = set()

        def on_findings(findings: List[Any]) -> List[Order]:
            fixes, orders = [], []
            for finding in findings:
                kind = finding[0]
                if kind == LISTED:
                    lists.add(*finding[1:])
                    if finding[2] == CLOSED:
                        unmeasured.update(path for path in measured if is_below(path, finding[3]))
                elif kind == ENTER:
                    orders.append(finding)
                elif isinstance(kind, str):
                    sums.add(finding)
                else:
                    fixes.append(finding)
            return [*orders, *collector.on_fixes(fixes)]

        def claims_linked(names: List[Fix]) -> bool:
            if is_ours(names):
                return True
            for fix in names:  # its owner must see them all, to know that none is outside
                if fix.root == SYNCED:
                    lists.add(fix.uid, ENTRY, fix.path)
            return False

        walk.on_findings, collector.claims_linked = on_findings, claims_linked
        walk.run(root_orders(SYNCED))
        require_roots(walk, context.view)
        collector.finish()
        usage = sums.usage()._replace(unmeasured=sorted(unmeasured))
        self.header = self._header(walk.tally, started, lists)
        self._publish(self.header, lists, usage, context)

    def _header(self, tally: Tally, started: float, lists: ListWriter) -> WalkHeader:
        area, root = self._area, self._area.root.path
        counts = sorted(tally.under("foreign").items(), key=lambda owner: -owner[1])[:MAX_OWNERS]
        wrong = []
        for row in wrong_by_folder(tally, "foreign", [root])[:_WRONG_FOLDERS]:
            folder, example = (os.path.relpath(row[field], root) for field in ("folder", "example"))
            wrong.append(
                WrongFolder(row["owner"], folder, row["entries"], example if len(example) < _MAX_EXAMPLE else folder)
            )
        times, scanned = (started, max(started, time.time())), tally["scanned"] - tally["scanned in private"]
        foreign = {user_name(int(uid)): count for uid, count in counts}
        return WalkHeader(
            area.key, area.rules, root, area.root.inode, *times, scanned, foreign, wrong, lists.has_all_owners, {}, []
        )

    def _publish(self, header: WalkHeader, lists: ListWriter, usage: Usage, context: ReadContext) -> None:
        area, attention = self._area, context.report.attention
        try:
            publish_walk(area, header, lists, usage)
            self.is_published = True
            attention += filter(None, [extend_history(area, usage, header.ended)])
        except OSError as error:
            lost = "tonight is missing from its history" if self.is_published else "the others have to walk it too"
            attention.append(f"can't write about {area.root.path} in {area.status_dir} ({error.strerror}), so {lost}")
        remove_outdated(area)
