import shlex
from typing import Any, ClassVar, Mapping, Sequence

from provision.agent.fields import PATH, TEXT, ListOf, default, optional
from provision.agent.module import UNKNOWN
from provision.agent.modules._shared.commands import CommandModule, check_words
from provision.agent.steps import Steps
from provision.agent.view import View


class Shell(CommandModule):
    """Run a shell script. A preview skips it, and undo can't revert it.

    Example:
        - shell: sinfo -h -o %N | sort -u > hostfiles/all
          args: {creates: hostfiles/all}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("cmd", "argv")]
    one_of: ClassVar[Sequence[Sequence[str]]] = [("cmd", "argv")]

    cmd = optional(TEXT, "The script. Pass variables through the `quote` filter.")
    argv = optional(ListOf(TEXT, commas=True), "Words for the shell, each of which is quoted, in place of `cmd`.")
    executable = default(PATH, "/bin/sh", "The shell.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        name = "argv" if "argv" in arguments else "cmd"
        if arguments[name] is not UNKNOWN:
            check_words(arguments[name], name)

    def run(self, view: View) -> Steps:
        script = self.cmd or " ".join(map(shlex.quote, self.argv or []))
        return self.execute(view, [self.executable, "-c", script], self.argv or script)
