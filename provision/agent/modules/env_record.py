import contextlib
import os
import shlex
from typing import Any, Callable, Iterator, List, Mapping, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.envs.check import run_check
from provision.agent.envs.history import HistoryEntry, SharedHistory, SnapshotHistory
from provision.agent.envs.model import Check, SnapshotArchive
from provision.agent.envs.published.builds import VERSION, BuildFolder
from provision.agent.envs.published.drift import Drift, describe, drift_of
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

    The snapshot is marked good if the checks pass and nobody has changed the env by hand since it was built. Without
    `passed_in`, a failed check or a change by hand makes the run exit with 3.

    A preview runs no check, and undo does not change the histories. An env that has not been built yet is skipped.
    Returns `file`, `good` and `check`.

    Example:
        - env_record: {path: $TEAM_WORK/conda/prod, checks: ["python -c 'import torch'"]}
    """

    path = required(PATH, "The env, or its link.")
    checks = default(
        ListOf(TEXT), [], "Shell commands that must pass in the env. The default is a test that Python starts."
    )
    passed_in = optional(TEXT, "The version of the env in which the checks have just passed. They are not run again.")
    revision = default(TEXT, "0", "The revision of the version in `passed_in`. It is stored for env_lock.")
    shared = default(
        BOOL, True, "With false, only the account's history gets the snapshot, and changes by hand are ignored."
    )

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
        live, builds = LiveEnv(self.task.path, None, context), BuildFolder(self.task.path, context.view)
        check = self._passed_check(live, builds)
        archive = _judged(live, check, self._drift(live, builds, context))
        return self._store(live, check, context, lambda history: history.plan(context.report, archive, None).latest)

    def apply(self, context: StepContext) -> Result:
        task, view = self.task, context.view
        SnapshotHistory.of(task.path, None, view).take_hashes(SnapshotHistory.of(view.resolve(task.path), None, view))
        live, builds = LiveEnv(task.path, None, context), BuildFolder(task.path, view)
        check = self._passed_check(live, builds) if task.passed_in else self._run_check(live, context)
        drift = self._drift(live, builds, context)
        with _as_warning("the next version's lock may be incomplete", context):
            if task.passed_in:
                builds.save_revision(context, task.passed_in, task.revision)
            if drift and not drift.changes and drift.baseline is None:
                builds.save_baseline(context, live.archive, True)
        archive = _judged(live, check, drift)
        return self._store(live, check, context, lambda history: history.add(context, archive, live.hashes, None))

    def _store(
        self,
        live: LiveEnv,
        check: Optional[Check],
        context: StepContext,
        add: Callable[[SnapshotHistory], HistoryEntry],
    ) -> Result:
        result: Result = {"file": "", "good": None, "check": check and dict(check._asdict())}
        # A full home must not fail a build that is already in use. For the nightly job, this is the whole task.
        with _as_warning("the snapshot is not in this account's history", context, bool(self.task.passed_in)):
            stored = add(live.history)
            result.update(file=live.history.file(stored), good=stored.good)
        if self.task.shared:
            with _as_warning("the snapshot is not in the team's history", context):
                add(SharedHistory(self.task.path, context.view))
        return result

    def _passed_check(self, live: LiveEnv, builds: BuildFolder) -> Optional[Check]:
        """None if `env promote` has put another env in use."""
        is_in_use = os.path.realpath(f"{builds.name}-{self.task.passed_in}") == live.archive.snapshot.prefix
        return Check(redact_settings(_as_one_command(self.task.checks)), True) if is_in_use else None

    def _run_check(self, live: LiveEnv, context: StepContext) -> Check:
        problem = live.archive.snapshot.python.problem
        check = run_check(live.packages.env, _as_one_command(self.task.checks), problem, context)
        if not check.passed:
            last = "".join(f": {line}" for line in check.output.splitlines()[-1:])
            context.report.attention.append(f"{self.task.path} fails its check{last}")
        return check

    def _drift(self, live: LiveEnv, builds: BuildFolder, context: StepContext) -> Optional[Drift]:
        drift = None
        if self.task.shared and builds.is_managed():
            with _as_warning("changes by hand can't be tracked", context):
                drift = drift_of(live.archive.snapshot, builds)
        if drift and drift.changes and not self.task.passed_in:
            remedy = "To keep the changes by hand, run prod-env.yml with -e env_accept_drift=true."
            context.report.attention += [*describe(drift, live.archive.snapshot, builds.name, context.view), remedy]
        return drift


def _judged(live: LiveEnv, check: Optional[Check], drift: Optional[Drift]) -> SnapshotArchive:
    is_withheld = drift and drift.changes and check and check.passed
    return live.archive._replace(snapshot=live.archive.snapshot._replace(check=None if is_withheld else check))


@contextlib.contextmanager
def _as_warning(consequence: str, context: StepContext, is_tolerated: bool = True) -> Iterator[None]:
    try:
        yield
    except (Failure, OSError) as error:
        if not is_tolerated:
            raise
        context.report.warnings.append(f"{consequence}: {explain(error) if isinstance(error, OSError) else error}")
