from provision.agent.apply.actions import StepContext
from provision.agent.envs.capture import capture
from provision.agent.envs.doctor import examine
from provision.agent.envs.history import History
from provision.agent.envs.packages import Packages
from provision.agent.envs.references import open_env
from provision.agent.envs.work import Work
from provision.agent.fields import PATH, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import STORE_HELP
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.view import View


class EnvDoctor(Module):
    """Name what is wrong with a conda env or venv, and the fix. It changes nothing, and needs no working Python.

    PYTHONPATH and PATH are the task's. Returns `findings`, each with `kind`, `cause` and `fix`.

    Example:
        - env_doctor: {prefix: $TEAM_WORK/conda/prod}
          register: doctor
          failed_when: doctor.findings | length > 0
    """

    prefix = required(PATH, "The env.")
    store = optional(PATH, f"{STORE_HELP} Its hashes spare reading unchanged files.")

    def run(self, view: View) -> Steps:
        return (yield from Work(self._examine))

    def _examine(self, context: StepContext) -> Result:
        packages = Packages(open_env(self.prefix, context))
        snapshot = capture(packages, History.of(packages.env.name, self.store, context).hashes(), context).snapshot
        return {"findings": [dict(finding._asdict()) for finding in examine(packages, snapshot, context.writer.view)]}
