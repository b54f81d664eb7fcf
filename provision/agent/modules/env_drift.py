import os

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.envs.layout import kind_of
from provision.agent.envs.published.builds import BuildFolder
from provision.agent.envs.published.drift import describe, drift_of
from provision.agent.envs.references import LiveEnv
from provision.agent.fields import PATH, optional, required
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.view import View


class EnvDrift(Module):
    """List what was changed by hand in an env that prod-env.yml built. It changes nothing.

    Returns `differences` as env_diff does, and `msg`, which says who changed what, when, and how to revert it.

    Example:
        - env_drift: {path: $TEAM_WORK/conda/prod}
          register: drift
    """

    path = required(PATH, "The link that leads to the env's version in use.")
    prefix = optional(PATH, "The folder of the version to examine. The default is the version in use.")

    def run(self, view: View) -> Steps:
        builds, env = BuildFolder(self.path, view), os.path.join(view.folder, self.prefix or self.path)
        if not (self.prefix or builds.is_managed()) or kind_of(env) is None:
            return {"differences": [], "msg": ""}
        return (yield from _FindDrift(env, builds))


class _FindDrift(Read[Result]):
    def __init__(self, env: str, builds: BuildFolder) -> None:
        self.env, self.builds = env, builds

    def read(self, context: ReadContext) -> Result:
        live = LiveEnv(self.env, None, context).archive.snapshot
        drift = drift_of(live, self.builds)
        message = "\n".join(describe(drift, live, self.env, context.view))
        return {"differences": [dict(change._asdict()) for change in drift.changes], "msg": message}
