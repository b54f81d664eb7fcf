from typing import Any, Mapping

from provision.agent.fields import PATH, TEXT, default, required
from provision.agent.module import UNKNOWN
from provision.agent.modules._shared.commands import CommandModule, check_words
from provision.agent.steps import Steps
from provision.agent.view import View


class Shell(CommandModule):
    """Run a shell script. Check mode skips it, and undo can't revert it.

    Example:
        - shell: sinfo -h -o %N | sort -u > hostfiles/all
          args: {creates: hostfiles/all}
    """

    cmd = required(TEXT, "The script. Pass variables through the `quote` filter.")
    executable = default(PATH, "/bin/sh", "The shell.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        if arguments["cmd"] is not UNKNOWN:
            check_words(arguments["cmd"].split(), "cmd")

    def run(self, view: View) -> Steps:
        return self.execute(view, [self.executable, "-c", self.cmd], self.cmd)
