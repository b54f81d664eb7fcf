"""The coordinator's part of a permission sync: hard links, the undo log, and the result."""

import contextlib
import errno
import functools
import itertools
import os
from typing import Any, Callable, Dict, Iterator, List, Sequence, Tuple

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.journal.report import Report
from provision.agent.protocol import Result
from provision.agent.system.acl import ATTRIBUTE
from provision.agent.system.heartbeat import Heartbeat, TimedOut
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.external_sort import SortedLines
from provision.agent.tools.walk.folders import HAS_PROC, Root
from provision.agent.tools.walk.job import ACT, Order
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.tools.walk.overlay_walk import walk_roots
from provision.agent.tools.walk.tally import Tally, decode, encode
from provision.agent.upkeep.fix import Fix, in_batches
from provision.agent.upkeep.messages import entries, examples, such_as, with_group_names
from provision.agent.upkeep.perms_job import PRIVATE_FOLDERS, PermsJob, Policy
from provision.agent.upkeep.perms_log import LogWriter, announcing_sync
from provision.agent.view import View, user_name

_FixHandler = Callable[[PermsJob, List[Fix]], List[Order]]
_LISTED_GROUPS = 20


class SyncPerms(Action[Result]):
    """Every entry of ours under these roots follows the policy."""

    def __init__(self, roots: Sequence[Root], policy: Policy, all_links: bool, limits: WalkLimits) -> None:
        self.roots, self.policy, self.all_links, self.limits = roots, policy, all_links, limits

    def preview(self, context: PreviewContext) -> Result:
        def count(job: PermsJob, fixes: List[Fix]) -> List[Order]:
            if fixes and not job.tally["fixed"]:
                with announcing_sync(context, self.roots, ""):  # later tasks must see the journal's folders
                    pass
            return job.count_only(fixes)

        return self._sync(context, count, "to fix")

    def apply(self, context: StepContext) -> Result:
        def order(job: PermsJob, fixes: List[Fix]) -> List[Order]:
            log.append(self._for_undo(fixes))
            return [[ACT, batch] for batch in in_batches(fixes)]

        with contextlib.closing(LogWriter(context, self.roots)) as log:
            return self._sync(context, order, "fixed")

    def _for_undo(self, fixes: List[Fix]) -> List[Fix]:
        return fixes

    def _new_walk(self, policy: Policy, heartbeat: Heartbeat) -> Walk:
        return Walk(PermsJob, policy, self.roots, self.limits, heartbeat)

    def _cover(self, walk: Walk, collector: "FixCollector", context: ReadContext) -> None:
        """Look at the entries, and fix them."""
        walk_roots(walk, context.view)
        collector.finish()

    def _sync(self, context: ReadContext, handle: _FixHandler, verb: str) -> Result:
        report, policy = context.report, self._with_exclusions(context.view)
        with self._new_walk(policy, context.heartbeat) as walk:
            tally, paths = walk.tally, [root.path for root in walk.job.opener.roots]
            walk.progress_line = lambda: _progress(tally, verb)
            try:
                self._cover(walk, FixCollector(walk, handle, self.all_links, policy.devices), context)
            except (Failure, TimedOut) as failure:
                failure.fields.update(_result(paths, tally))
                raise
            finally:
                _report_fixed(report, tally)
        result = _result(paths, tally)
        report.warnings += walk.warnings()
        if context.settings.is_job:  # nobody could act on what is not theirs, and `status` tells its owner
            report.attention += _unreadable(tally, "unreadable")
        else:
            report.attention += [*_foreign(result["foreign"]), *_unreadable(tally, "unreadable", "closed")]
        if tally["errors"]:
            raise Failure(f"could not change {entries(tally['errors'])}{such_as(tally, 'errors')}", **result)
        return result

    def _with_exclusions(self, view: View) -> Policy:
        """The policy, with the folders that the walk must not enter."""
        devices = [top.device if top else 0 for top in (view.entry(root.path) for root in self.roots)]
        tops = [(device, root.inode) for device, root in zip(devices, self.roots)]
        journal = view.resolve(view.state_dir)

        def within_roots(folders: List[str]) -> List[Tuple[int, int]]:
            return [
                (device, entry.inode)
                for folder, entry in zip(folders, map(view.entry, folders))
                for device, root in zip(devices, self.roots)
                # One that is mounted below the root has inode numbers of its own.
                if entry
                and view.contains(root.path, folder)
                and (entry.device == device or not is_within(folder, root.path))
            ]

        return self.policy._replace(
            left_out=[journal, *(root.path for root in self.roots)],
            has_acls=[_stores_acls(root.path) for root in self.roots],
            devices=devices,
            left_out_inodes=tops + within_roots([journal]),
            private_inodes=within_roots(key_folders(view)),
        )


def key_folders(view: View) -> List[str]:
    """Their real paths, which need not be in the home."""
    return [view.resolve(os.path.join(view.home, name)) for name in PRIVATE_FOLDERS]


def _foreign(counts: Dict[str, int]) -> List[str]:
    owners = sorted(counts.items(), key=lambda owner: -owner[1])
    named = ", ".join(f"{name} ({count:,})" for name, count in owners[:10]) + (", ..." if owners[10:] else "")
    return [f"only their owners can fix {entries(sum(counts.values()))}: {named}"] if owners else []


def _unreadable(tally: Tally, *kinds: str) -> List[str]:
    count = sum(tally[kind] for kind in kinds)
    return [f"could not read {entries(count)}{such_as(tally, *kinds)}"] if count else []


def _report_fixed(report: Report, tally: Tally) -> None:
    """Lists the sample, and counts the rest."""
    sample = tally.samples.get("fixed", [])
    for path, detail in sample:
        report.add("update", path, with_group_names(detail))
    report.count += tally["fixed"] - len(sample)


def _stores_acls(path: str) -> bool:
    try:
        return HAS_PROC and bool(os.getxattr(path, ATTRIBUTE))
    except OSError as error:
        return error.errno != errno.ENOTSUP


def _progress(tally: Tally, verb: str) -> str:
    foreign = sum(tally.under("foreign").values())
    return f"{tally['scanned']:,} scanned, {tally['fixed']:,} {verb}, {foreign:,} for others to fix"


class FixCollector:
    """Hands the walk's fixes on, but holds back those of hard-linked files."""

    def __init__(self, walk: Walk, handle: _FixHandler, all_links: bool, devices: Sequence[int]) -> None:
        assert isinstance(walk.job, PermsJob)
        self._walk, self._job, self._all_links = walk, walk.job, all_links
        self._order = functools.partial(handle, walk.job)
        self._linked, self._devices = SortedLines(), devices
        self.count_names: Callable[[List[Fix]], int] = self._count_names
        self.claims_linked: Callable[[List[Fix]], bool] = lambda names: self._job.is_ours(names[0])
        walk.on_findings = self.on_fixes

    def on_fixes(self, findings: List[Any]) -> List[Order]:
        fixes = []
        for fix in map(Fix._make, findings):
            if fix.links > 1:
                self._linked.add(b"%x:%x " % (self._devices[fix.root % len(self._devices)], fix.inode) + encode(fix))
            else:
                fixes.append(fix)
        return self._order(fixes)

    def finish(self) -> None:
        """Only after the whole walk is it known whether a file has a name outside the roots."""
        self._walk.run(self._orders_for_linked())
        del self.claims_linked, self.count_names  # their cycles would keep folders open

    def _count_names(self, names: List[Fix]) -> int:
        return len({self._job.opener.full_path(fix.root, fix.path) for fix in names})

    def _orders_for_linked(self) -> Iterator[Order]:
        fixes: List[Fix] = []
        for _, lines in itertools.groupby(self._linked.drain(), lambda line: line[: line.index(b" ")]):
            self._walk.checkpoint()
            names = [Fix(*decode(line.partition(b" ")[2])) for line in lines]
            if not self._all_links and self.count_names(names) < names[0].links:
                self._job.note("skipped:hardlink", names[0], "hardlink")
            elif self.claims_linked(names):
                fixes.append(names[0])
            if len(fixes) >= 2000:
                yield from self._order(fixes)
                fixes = []
        yield from self._order(fixes)


def wrong_by_folder(tally: Tally, kind: str, roots: Sequence[str]) -> List[Result]:
    """The entries of this kind, fixed or foreign, for each owner and top folder. The largest group is first."""
    groups: Dict[Tuple[str, str], List[Any]] = {}
    for name, (count, example) in tally.groups.items():
        key, root, top = name.split("/", 2)
        if key.partition(":")[0] == kind:
            folder = os.path.normpath(os.path.join(roots[int(root)], top))
            group = groups.setdefault((key.partition(":")[2] or str(os.geteuid()), folder), [0, example])
            group[:] = group[0] + count, min(example, group[1])
    names = {uid: user_name(int(uid)) for uid in {uid for uid, _ in groups}}
    rows = [(-count, names[uid], folder, example) for (uid, folder), (count, example) in groups.items()]
    return [{"owner": row[1], "folder": row[2], "entries": -row[0], "example": row[3]} for row in sorted(rows)]


def _result(roots: Sequence[str], tally: Tally) -> Result:
    fixed = [{**found, "change": with_group_names(found["change"])} for found in examples(tally, "change", "fixed")]
    foreign = [{**found, "owner": user_name(int(found["owner"]))} for found in examples(tally, "owner", "foreign")]
    unreadable, skipped = examples(tally, "reason", "unreadable", "closed"), examples(tally, "reason", "skipped")
    return {
        "paths": sorted(set(roots)),
        "scanned": tally["scanned"],
        "fixed": tally["fixed"],
        "foreign": {user_name(int(uid)): count for uid, count in tally.under("foreign").items()},
        "unreadable": tally["unreadable"] + tally["closed"],
        "skipped": tally.under("skipped"),
        "sample": {"fixed": fixed, "foreign": foreign, "unreadable": unreadable, "skipped": skipped},
        "groups": {kind: wrong_by_folder(tally, kind, roots)[:_LISTED_GROUPS] for kind in ("fixed", "foreign")},
    }
