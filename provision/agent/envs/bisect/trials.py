"""Runs the check in mixtures of GOOD and BAD, and says what came of it."""

import copy
import time
from typing import List, Optional

from provision.agent.apply.actions import ReadContext, StepContext
from provision.agent.envs.bisect.changes import BAD, COMMIT, GOOD, Change
from provision.agent.envs.bisect.clone_files import ScratchClone
from provision.agent.envs.bisect.env_files import EnvFiles
from provision.agent.envs.bisect.planning import plan_trials
from provision.agent.envs.bisect.redirection import redirected
from provision.agent.envs.bisect.repaired_files import RepairedFiles
from provision.agent.envs.bisect.scratch import Progress, Scratch
from provision.agent.envs.bisect.search import Answer, Flaky, Outcomes, Search, WrongEnd, members, union
from provision.agent.envs.bisect.take_back import TakeBack
from provision.agent.envs.bisect.variables import TrialVariables
from provision.agent.envs.bisect.verdict import Trial, Verdict
from provision.agent.envs.check import run_check
from provision.agent.envs.diff import OUTSIDE, differences, unrecorded
from provision.agent.envs.findings import first_few
from provision.agent.envs.layout import Env
from provision.agent.envs.model import PYTHON, Check, Snapshot
from provision.agent.envs.restore.conda import find_conda
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.failure import Failure
from provision.agent.system.redact import redact_settings


def outside_changes(good: Snapshot, bad: Snapshot) -> List[str]:
    """Sentences on what differs, or may differ, that no trial can change."""
    outside = [one for one in differences(good, bad) if one.kind in OUTSIDE]
    named = first_few([f"{one.name} ({one.detail})" if one.detail else one.name for one in outside])
    return [f"Outside the env, where no trial reaches, these differ: {named}."] * bool(outside) + unrecorded(good, bad)


class Trials:
    def __init__(self, scratch: Scratch, progress: Progress, check: str, context: StepContext) -> None:
        self._scratch, self._context, self._archives = scratch, context, scratch.archives()
        self._snapshots = snapshots = {side: archive.snapshot for side, archive in self._archives.items()}
        roots = {side: RestoreRoot(scratch.prefix, archive, context) for side, archive in self._archives.items()}
        new_clones = {clone.name: clone for clone in snapshots[BAD].clones}
        both = [{GOOD: one, BAD: new_clones[one.name]} for one in snapshots[GOOD].clones if one.name in new_clones]
        self._clones = [ScratchClone(clones, roots) for clones in both]
        self._variables = TrialVariables(snapshots, scratch.prefix, context)
        plan = scratch.plan()
        if plan is None:
            scratch.build()
            plan = plan_trials(scratch, snapshots, self._clones, self._variables)
            scratch.save(plan)
        self._plan, self._changes = plan, plan.changes
        context.report.warnings += plan.notes
        self._files = EnvFiles(plan.changes, plan.paths, plan.stored, plan.covered, roots, snapshots, scratch.stores)
        self._check = redirected(
            check, {**snapshots[GOOD].places, **snapshots[BAD].places}, scratch.prefix, context.view
        )
        self._progress = progress._replace(check=redact_settings(check))
        known = progress.outcomes if progress.check == self._progress.check else {}
        self._outcomes: Outcomes = {int(mixture, 16): runs for mixture, runs in known.items()}
        self._log: List[Trial] = []
        self._last_failure: Optional[Check] = None

    def _count(self) -> int:
        return sum(map(len, self._outcomes.values()))

    def _made(self, mixture: int) -> List[Change]:
        return [self._changes[number] for number in members(mixture)]

    def verdict(self) -> Verdict:
        changes = self._changes
        follows = [
            (number, number - 1)
            for number, change in enumerate(changes)
            if number and change.kind == COMMIT and changes[number - 1][:2] == change[:2]
        ]
        requires = [(change, needed) for change, needed in self._plan.requires]
        try:
            return self._explained(Search(len(changes), requires, follows, self._try, self._outcomes).answer())
        except Flaky as flaky:
            raise Failure(self._about_flakiness(flaky.mixture), trials=self._count(), flaky=True) from None
        except WrongEnd as end:
            raise Failure(self._about_wrong_end(end.mixture), trials=self._count()) from None

    def _try(self, mixture: int) -> Optional[bool]:
        outcomes = {f"{known:x}": runs for known, runs in self._outcomes.items()}
        self._scratch.save(self._progress._replace(outcomes=outcomes))
        made, started, heartbeat = self._made(mixture), time.monotonic(), self._context.heartbeat
        title = f"trial {self._count() + 1}, with {len(made):,} of {len(self._changes):,} changes"
        heartbeat.show(title)
        if not self._arrange(mixture):
            return None
        view = copy.copy(self._context.view)
        view.environment = self._variables.of(made)
        context = ReadContext(view, self._context.report, heartbeat, self._context.settings, False)
        env, ready, show = Env(self._scratch.prefix), time.monotonic(), heartbeat.show
        heartbeat.show = lambda line: show(f"{title}: {line}")
        try:
            check = run_check(env, self._check, env.interpreter(self._conda_python()).problem, context)
        finally:
            heartbeat.show = show
        self._log.append(Trial(len(made), check.passed, ready - started, time.monotonic() - ready))
        self._last_failure = self._last_failure if check.passed else check
        return check.passed

    def _arrange(self, mixture: int) -> bool:
        self._files.arrange(mixture)
        clones = zip(self._clones, self._plan.untracked)
        return all(clone.arrange(self._changes, mixture, restored) for clone, restored in clones)

    def _conda_python(self) -> str:
        return next((one.version for one in self._snapshots[GOOD].conda if one.name == "python"), "")

    def _printed(self) -> str:
        lines = self._last_failure.output.splitlines() if self._last_failure else []
        return "".join(f"\n  | {line}" for line in lines if not line.startswith("Traceback"))

    def _about_flakiness(self, mixture: int) -> str:
        made = self._made(mixture)
        where = "GOOD" if not made else "BAD" if made == self._changes else f"GOOD with {len(made):,} of the changes"
        remedy = "make it steady, for example by repeating it and failing if any run does"
        said = f"the check is flaky: it both passed and failed in {where}, so no change is blamed; {remedy}"
        return said + self._printed()

    def _about_wrong_end(self, mixture: int) -> str:
        notes = "".join(f"\n{note}" for note in outside_changes(self._snapshots[GOOD], self._snapshots[BAD]))
        if mixture:
            return f"BAD passes the check in a scratch copy, so there is nothing to find; is it the right check?{notes}"
        return f"GOOD fails the check too; choose an earlier state, or another check{self._printed()}{notes}"

    def _explained(self, answer: Answer) -> Verdict:
        good, bad, view = self._snapshots[GOOD], self._snapshots[BAD], self._context.view
        taken_back = self._made(answer.taken_back)
        last = {change.name: change for change in self._changes if change.kind == COMMIT}
        self._arrange((1 << len(self._changes)) - 1 & ~answer.taken_back)
        repaired = RepairedFiles(self._scratch.prefix, bad, self._context)
        take_back = TakeBack(good, bad, find_conda(view, None) or "conda", repaired)
        # With another Python, only a restore of GOOD will do.
        is_partial = all(change.kind != PYTHON for change in taken_back)
        return Verdict(
            changes=len(self._changes),
            trials=self._count(),
            causes=[self._made(cause) for cause in answer.causes],
            dependents=self._made(answer.taken_back & ~union(answer.causes)),
            commands=take_back.commands(taken_back, list(last.values())) if is_partial else [],
            log=self._log,
        )
