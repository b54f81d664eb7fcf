import contextlib
import os

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.envs.published.builds import BuildFolder
from provision.agent.envs.published.drift import drift_of
from provision.agent.envs.references import LiveEnv
from provision.agent.fields import BOOL, PATH, default, optional, required
from provision.agent.module import Module
from provision.agent.steps import Steps
from provision.agent.view import View


class EnvBaseline(Module):
    """Record an env as it is now, as its baseline.

    env_drift compares the env with its baseline, and env_lock keeps the baseline's package versions. The record is
    stored in PATH.build. Undo does not remove it.

    Example:
        - env_baseline: {path: $TEAM_WORK/conda/prod}
    """

    path = required(PATH, "The link that leads to the env's version in use.")
    prefix = optional(PATH, "The folder of a version that has just been built. The default is the version in use.")
    shared = default(
        BOOL, True, "Let everyone who can read the env read the record. With false, the record is private."
    )

    def run(self, view: View) -> Steps:
        yield _SaveBaseline(self)
        return {}


class _SaveBaseline(Action[None]):
    def __init__(self, task: EnvBaseline) -> None:
        self.task, self.env = task, task.prefix or task.path

    def _is_needed(self, live: LiveEnv, builds: BuildFolder) -> bool:
        if self.task.prefix:
            return True
        drift = drift_of(live.archive.snapshot, builds)
        return bool(drift.changes) or drift.baseline is None

    def preview(self, context: PreviewContext) -> None:
        builds = BuildFolder(self.task.path, context.view)
        is_to_come = context.is_uncertain and not os.path.exists(context.view.resolve(self.env))
        if is_to_come or self._is_needed(LiveEnv(self.env, None, context), builds):
            context.report.add("keep", builds.path)

    def apply(self, context: StepContext) -> None:
        live, builds = LiveEnv(self.env, None, context), BuildFolder(self.task.path, context.view)
        if self._is_needed(live, builds):
            builds.save_baseline(context, live.archive, self.task.shared)
            context.report.add("keep", builds.path)
            with contextlib.suppress(OSError):  # it only saves time
                live.history.save_hashes(context, live.hashes)
