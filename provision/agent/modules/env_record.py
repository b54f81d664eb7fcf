import os
import shlex
from typing import Any, List, Mapping, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.envs.builds import VERSION, BuildFolder
from provision.agent.envs.check import run_check
from provision.agent.envs.drift import describe, drift_of
from provision.agent.envs.history import SharedHistory, SnapshotHistory
from provision.agent.envs.model import Check
from provision.agent.envs.references import LiveEnv
from provision.agent.failure import BadArgument, Failure, explain
from provision.agent.fields import BOOL, PATH, TEXT, ListOf, default, optional, required
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.system.redact import redact_settings
from provision.agent.view import View


class EnvRecord(Module):
    """Add a snapshot of a published env to the account's history, and to the team's in PATH.history.

    It is good if the checks pass and nobody has changed the env by hand since it was built. If the task runs the
    checks, either fault needs attention. Check mode runs no check, and undo leaves the histories alone. An env that
    is yet to be built is skipped. Returns `file`, `good` and `check`.

    Example:
        - env_record: {path: $TEAM_WORK/conda/prod, checks: ["python -c 'import torch'"]}
    """

    path = required(PATH, "The env, or its link.")
    checks = default(ListOf(TEXT), [], "Shell commands that must pass in the env. The default is that Python starts.")
    passed_in = optional(TEXT, "The version in which the checks have just passed. They are not run again.")
    revision = default(TEXT, "0", "That version's revision, for env_lock.")
    shared = default(BOOL, True, "If false, only the account's history gets it, and changes by hand don't matter.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if isinstance(arguments.get("passed_in"), str) and not VERSION.fullmatch(arguments["passed_in"]):
            raise BadArgument(f"passed_in: expected 8 hex digits, got {arguments['passed_in']!r}", "passed_in")

    def run(self, view: View) -> Steps:
        if view.entry(self.path, follow=False) is None and not SnapshotHistory.of(self.path, None, view).snapshots():
            return {"skipped": True, "msg": f"{self.path} has not been built yet"}
        return (yield from _Record(self))


def _as_one_command(checks: List[str]) -> str:
    if len(checks) > 1:
        return " && ".join(f"sh -c {shlex.quote(check)}" for check in checks)
    return checks[0] if checks else "python -c pass"


class _Record(Action[Result]):
    def __init__(self, task: EnvRecord) -> None:
        self.task = task

    def preview(self, context: PreviewContext) -> Result:
        live = LiveEnv(self.task.path, None, context)
        stored = live.history.plan(context.report, live.archive, None).latest
        return {"file": live.history.file(stored), "good": stored.good, "check": None}

    def apply(self, context: StepContext) -> Result:
        task, view = self.task, context.view
        builds = BuildFolder(task.path, view)
        SnapshotHistory.of(task.path, None, view).take_hashes(SnapshotHistory.of(view.resolve(task.path), None, view))
        live = LiveEnv(task.path, None, context)
        if task.passed_in:
            builds.save_revision(context, task.passed_in, task.revision)
        check = self._check(live, builds, context)
        has_drifted = task.shared and builds.is_managed() and self._has_drifted(live, builds, context)
        verdict = None if has_drifted and check and check.passed else check
        archive = live.archive._replace(snapshot=live.archive.snapshot._replace(check=verdict))
        stored = None
        try:
            stored = live.history.add(context, archive, live.hashes, None)
        except OSError as error:
            if not task.passed_in:  # a full home must not fail a build that is published
                raise
            context.report.warnings.append(f"the snapshot is not in this account's history: {explain(error)}")
        if task.shared:
            try:
                SharedHistory(task.path, view).add(context, archive, live.hashes, None)
            except (Failure, OSError) as error:
                context.report.warnings.append(f"the snapshot is not in the team's history: {_reason(error)}")
        file = live.history.file(stored) if stored else ""
        return {"file": file, "good": stored and stored.good, "check": check and dict(check._asdict())}

    def _check(self, live: LiveEnv, builds: BuildFolder, context: StepContext) -> Optional[Check]:
        command, snapshot = _as_one_command(self.task.checks), live.archive.snapshot
        if self.task.passed_in:  # `env promote` may have put another env in use
            is_in_use = os.path.realpath(f"{builds.name}-{self.task.passed_in}") == snapshot.prefix
            return Check(redact_settings(command), True) if is_in_use else None
        check = run_check(live.packages.env, command, snapshot.python.problem, context)
        if not check.passed:
            last = "".join(f": {line}" for line in check.output.splitlines()[-1:])
            context.report.attention.append(f"{self.task.path} fails its check{last}")
        return check

    def _has_drifted(self, live: LiveEnv, builds: BuildFolder, context: StepContext) -> bool:
        try:
            drift = drift_of(live.archive.snapshot, builds)
            if not drift.changes and drift.baseline is None:
                builds.save_baseline(context, live.archive, True)
        except (Failure, OSError) as error:
            context.report.warnings.append(f"changes by hand can't be tracked: {_reason(error)}")
            return False
        if drift.changes and not self.task.passed_in:
            remedy = "To keep the changes by hand, run prod-env.yml with -e env_accept_drift=true."
            context.report.attention += [*describe(drift, live.archive.snapshot, builds.name), remedy]
        return bool(drift.changes)


def _reason(error: Exception) -> str:
    return explain(error) if isinstance(error, OSError) else str(error)
