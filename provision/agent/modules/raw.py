from typing import Any, Mapping

from provision.agent.fields import PATH, TEXT, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.commands import untrimmed_result
from provision.agent.modules.shell import Shell
from provision.agent.steps import Run, Steps
from provision.agent.view import View


class Raw(Module):
    """Run a command in the account's own shell. Like every task, it needs Python on the target.

    Example:
        - raw: uname -r
    """

    free_form = "cmd"

    cmd = required(TEXT, "The command.")
    executable = optional(PATH, "The shell. The default is $SHELL.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        Shell.check(arguments)

    def run(self, view: View) -> Steps:
        shell = self.executable or view.environment.get("SHELL") or "/bin/sh"
        return untrimmed_result((yield from Run([shell, "-c", self.cmd], preview={"changed": False, "skipped": True})))
