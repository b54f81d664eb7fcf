"""Reversing a permission sync from its log. An entry that has changed since stays as it is."""

import os
from typing import Any, Iterator, List, Sequence, Type

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.failure import Failure
from provision.agent.journal.records import Record
from provision.agent.journal.report import Report
from provision.agent.steps import Notice, StepGenerator
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.job import ACT, Order
from provision.agent.tools.walk.limits import WalkLimits
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.fix import Fix, in_batches
from provision.agent.upkeep.messages import entries, find_root, such_as, with_group_names
from provision.agent.upkeep.perms_log import read_backwards
from provision.agent.upkeep.perms_undo_job import CheckRestoreJob, RestoreJob


def revert_perms(run_folder: str, record: Record) -> StepGenerator[None]:
    for reason in (yield from RestorePerms(os.path.join(run_folder, record["log"]), record["roots"])):
        yield Notice(reason, attention=True)


class RestorePerms(Action[List[str]]):
    """Returns a message for each thing that could not be restored."""

    def __init__(self, log: str, roots: Sequence[Sequence[Any]]) -> None:
        self.log, self.roots = log, [Root(*root) for root in roots]

    def preview(self, context: PreviewContext) -> List[str]:
        return self._walk(context, CheckRestoreJob)

    def apply(self, context: StepContext) -> List[str]:
        return self._walk(context, RestoreJob)

    def _walk(self, context: StepContext, job: Type[CheckRestoreJob]) -> List[str]:
        report, left = context.report, list(self._lost_roots(context))
        closing: List[Fix] = []
        with Walk(job, None, self.roots, WalkLimits(), context.heartbeat) as walk:
            tally = walk.tally
            walk.progress_line = lambda: f"{tally['restored']:,} restored"
            try:
                walk.run(self._orders(closing))
                for fix in sorted(closing, key=lambda fix: -len(fix.path)):
                    walk.run([[ACT, [fix]]])
            finally:
                self._report(report, tally)
        if tally["gone"] and not left:
            left += self._lost_roots(context)  # one may have gone meanwhile
        if tally["left"]:
            left.append(f"not restored: {entries(tally['left'])}{such_as(tally, 'left')}")
        if tally["gone"]:
            report.warnings.append(f"moved or deleted since the run: {entries(tally['gone'])}{such_as(tally, 'gone')}")
        return left

    def _lost_roots(self, context: StepContext) -> Iterator[str]:
        for root in self.roots:
            try:
                if find_root(context.view, root.path, to_write=True) != root:
                    yield f"not restored: {root.path} is no longer the same folder"
            except Failure as failure:
                yield f"not restored: {failure.message}"

    def _report(self, report: Report, tally: Tally) -> None:
        """One line, with the sample as its diff."""
        if tally["restored"]:
            sample = [f"{path!r} {with_group_names(detail)}\n" for path, detail in tally.samples["restored"]]
            what = f"{entries(tally['restored'])} in {', '.join(root.path for root in self.roots)}"
            report.add("restore", what, diff="".join(sample) if report.wants_diff else "")

    def _orders(self, closing: List[Fix]) -> Iterator[Order]:
        """Folders that we will no longer be able to enter go into `closing`, to be done last."""
        for fixes in read_backwards(self.log):
            closing += filter(_locks_owner_out, fixes)
            yield from ([ACT, batch] for batch in in_batches([fix for fix in fixes if not _locks_owner_out(fix)]))


def _locks_owner_out(fix: Fix) -> bool:
    return fix.is_folder and fix.old_mode & 0o500 != 0o500
