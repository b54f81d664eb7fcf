from typing import Any, Mapping

from provision.agent.envs.diagnosis.examination import Examination, Examine
from provision.agent.envs.revisions import start_of
from provision.agent.failure import BadArgument
from provision.agent.fields import PATH, TEXT, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.env_arguments import STORE_HELP
from provision.agent.protocol import Result
from provision.agent.steps import Steps
from provision.agent.view import View


class EnvDoctor(Module):
    """Report what is wrong with a conda env or venv, and the fix. It changes nothing, and needs no working Python.

    PYTHONPATH and PATH are the task's. It runs nothing but `check_with`, and check mode doesn't run that.
    Returns `findings`, each with `kind`, `cause` and `fix`; `check`; and `timeline`, the recent changes.

    Example:
        - env_doctor: {prefix: $TEAM_WORK/conda/prod, check_with: python -c 'import torch'}
          register: doctor
          failed_when: doctor.findings | length > 0
    """

    prefix = required(PATH, "The env.")
    store = optional(PATH, f"{STORE_HELP} It tells earlier versions, and its hashes save reading unchanged files.")
    check_with = optional(TEXT, "A shell command, run with the env activated. If it fails, there is always a finding.")
    since = optional(TEXT, "Where `timeline` starts, as 2030-01-31 or 2030-01-31T14:00. The default is a few changes.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if isinstance(arguments.get("since"), str):
            try:
                start_of(arguments["since"])
            except BadArgument as error:
                raise BadArgument(f"since: {error.message}", "since") from None

    def run(self, view: View) -> Steps:
        return result_of((yield from Examine(self.prefix, self.store, self.check_with, self.since)))


def result_of(examination: Examination) -> Result:
    return {
        "findings": [finding.as_result() for finding in examination.findings],
        "check": examination.check and dict(examination.check._asdict()),
        "timeline": [dict(event._asdict()) for event in examination.timeline],
    }
