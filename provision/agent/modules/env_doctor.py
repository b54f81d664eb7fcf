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
    """Report what is wrong with a conda env or venv, and how to fix it.

    It changes nothing, and works even if the env's Python is broken. It uses the task's PYTHONPATH and PATH. The only
    command that it runs is `check_with`, and a preview skips that command.

    The result has `findings`, each with `kind`, `cause` and `fix`. It also has `check`, and the env's recent changes in
    `timeline`.

    Example:
        - env_doctor: {prefix: $TEAM_WORK/conda/prod, check_with: python -c 'import torch'}
          register: doctor
          failed_when: doctor.findings | length > 0
    """

    prefix = required(PATH, "The env.")
    store = optional(PATH, f"{STORE_HELP} It gives the earlier package versions, and saves reading unchanged files.")
    check_with = optional(
        TEXT, "A shell command, run with the env activated. If it fails, the result has at least one finding."
    )
    since = optional(
        TEXT, "When `timeline` starts, as 2030-01-31 or 2030-01-31T14:00. By default it has the last few changes."
    )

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
