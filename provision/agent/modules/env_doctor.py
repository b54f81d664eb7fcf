from typing import List, Optional

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.envs.doctor import examine
from provision.agent.envs.findings import EnvFinding
from provision.agent.envs.references import LiveEnv
from provision.agent.fields import PATH, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import STORE_HELP
from provision.agent.steps import Steps
from provision.agent.view import View


class EnvDoctor(Module):
    """Report what is wrong with a conda env or venv, and the fix. It changes nothing, and needs no working Python.

    PYTHONPATH and PATH are the task's. Returns `findings`, each with `kind`, `cause` and `fix`.

    Example:
        - env_doctor: {prefix: $TEAM_WORK/conda/prod}
          register: doctor
          failed_when: doctor.findings | length > 0
    """

    prefix = required(PATH, "The env.")
    store = optional(PATH, f"{STORE_HELP} Its hashes save reading unchanged files.")

    def run(self, view: View) -> Steps:
        return {"findings": [dict(finding._asdict()) for finding in (yield from _Examine(self.prefix, self.store))]}


class _Examine(Read[List[EnvFinding]]):
    def __init__(self, prefix: str, store: Optional[str]) -> None:
        self.prefix, self.store = prefix, store

    def read(self, context: ReadContext) -> List[EnvFinding]:
        live = LiveEnv(self.prefix, self.store, context)
        return examine(live.packages, live.archive.snapshot, context.view)
