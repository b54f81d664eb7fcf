"""The coordinator's part of a permission sync: hard links, the undo log, and the result."""

import contextlib
import errno
import functools
import itertools
import os
from typing import Any, Callable, Iterator, List, Sequence, Tuple

from provision.agent.apply.actions import Action, PreviewContext, ReadContext, StepContext
from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.journal.report import Report
from provision.agent.protocol import Result
from provision.agent.system.heartbeat import TimedOut
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.external_sort import SortedLines
from provision.agent.tools.walk.folders import HAS_PROC, Root
from provision.agent.tools.walk.job import ACT, Order
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.tools.walk.overlay_walk import walk_roots
from provision.agent.tools.walk.tally import Tally, decode, encode
from provision.agent.upkeep.acl import ATTRIBUTE
from provision.agent.upkeep.fix import Fix, in_batches
from provision.agent.upkeep.messages import entries, examples, such_as, with_group_names
from provision.agent.upkeep.perms_job import PRIVATE_FOLDERS, PermsJob, Policy
from provision.agent.upkeep.perms_log import LogWriter, announcing_sync
from provision.agent.view import View, user_name

_FixHandler = Callable[[PermsJob, List[Fix]], List[Order]]


class SyncPerms(Action[Result]):
    """Every entry of ours under these roots follows the policy."""

    def __init__(self, roots: Sequence[Root], policy: Policy, all_links: bool, limits: WalkLimits) -> None:
        self.roots, self.policy, self.all_links, self.limits = roots, policy, all_links, limits

    def preview(self, context: PreviewContext) -> Result:
        def count(job: PermsJob, fixes: List[Fix]) -> List[Order]:
            if fixes and not job.tally["fixed"]:
                with announcing_sync(context, self.roots, ""):  # later tasks must see the journal's folders
                    pass
            for fix in fixes:
                job.note("fixed", fix, fix.detail)
                if fix.opens_folder and os.geteuid():
                    job.note("unreadable", fix, "unreadable until it is fixed")
            return []

        return self._sync(context, count, "to fix")

    def apply(self, context: StepContext) -> Result:
        def order(job: PermsJob, fixes: List[Fix]) -> List[Order]:
            log.append(fixes)
            return [[ACT, batch] for batch in in_batches(fixes)]

        with contextlib.closing(LogWriter(context, self.roots)) as log:
            return self._sync(context, order, "fixed")

    def _sync(self, context: ReadContext, handle: _FixHandler, verb: str) -> Result:
        report, policy = context.report, self._with_exclusions(context.view)
        with Walk(PermsJob, policy, self.roots, self.limits, context.heartbeat) as walk:
            walk.progress_line = lambda: _progress(walk.tally, verb)
            try:
                _FixCollector(walk, handle, self.all_links, policy.devices).run(context.view)
            except (Failure, TimedOut) as failure:
                failure.fields.update(_result(self.roots, walk.tally))
                raise
            finally:
                _report_fixed(report, walk.tally)
        tally, result = walk.tally, _result(self.roots, walk.tally)
        report.warnings += walk.warnings()
        if result["foreign"]:
            owners = sorted(result["foreign"].items(), key=lambda owner: -owner[1])
            named = ", ".join(f"{name} ({count:,})" for name, count in owners[:10]) + (", ..." if owners[10:] else "")
            report.attention.append(f"only their owners can fix {entries(sum(result['foreign'].values()))}: {named}")
        if tally["unreadable"]:
            report.attention.append(f"could not read {entries(tally['unreadable'])}{such_as(tally, 'unreadable')}")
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


class _FixCollector:
    def __init__(self, walk: Walk, handle: _FixHandler, all_links: bool, devices: Sequence[int]) -> None:
        assert isinstance(walk.job, PermsJob)
        self._walk, self._job, self._all_links = walk, walk.job, all_links
        self._order = functools.partial(handle, walk.job)
        self._linked, self._devices = SortedLines(), devices
        walk.on_findings = self._on_findings

    def run(self, view: View) -> None:
        walk_roots(self._walk, view)
        self._walk.run(self._orders_for_linked())

    def _on_findings(self, findings: List[Any]) -> List[Order]:
        fixes = []
        for fix in map(Fix._make, findings):
            if fix.links > 1:
                self._linked.add(b"%x:%x " % (self._devices[fix.root], fix.inode) + encode(fix))
            else:
                fixes.append(fix)
        return self._order(fixes)

    def _orders_for_linked(self) -> Iterator[Order]:
        """Only after the whole walk is it known whether a file has a name outside the roots."""
        fixes: List[Fix] = []
        for _, lines in itertools.groupby(self._linked.drain(), lambda line: line[: line.index(b" ")]):
            self._walk.checkpoint()
            fix = Fix(*decode(next(lines).partition(b" ")[2]))
            if not self._all_links and 1 + sum(1 for _ in lines) < fix.links:  # noqa: B031
                self._job.note("skipped:hardlink", fix, "hardlink")
            elif self._job.is_ours(fix):
                fixes.append(fix)
            if len(fixes) >= 2000:
                yield from self._order(fixes)
                fixes = []
        yield from self._order(fixes)


def _result(roots: Sequence[Root], tally: Tally) -> Result:
    fixed = [{**found, "change": with_group_names(found["change"])} for found in examples(tally, "fixed", "change")]
    foreign = [{**found, "owner": user_name(int(found["owner"]))} for found in examples(tally, "foreign", "owner")]
    reasons = {kind: examples(tally, kind, "reason") for kind in ("unreadable", "skipped")}
    return {
        "paths": [root.path for root in roots],
        "scanned": tally["scanned"],
        "fixed": tally["fixed"],
        "foreign": {user_name(int(uid)): count for uid, count in tally.under("foreign").items()},
        "unreadable": tally["unreadable"],
        "skipped": tally.under("skipped"),
        "sample": {"fixed": fixed, "foreign": foreign, **reasons},
    }
