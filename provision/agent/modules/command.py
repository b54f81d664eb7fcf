import shlex
from typing import Any, ClassVar, Mapping, Sequence

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, TEXT, ListOf, default, optional
from provision.agent.module import UNKNOWN
from provision.agent.modules._shared.commands import CommandModule, check_words
from provision.agent.steps import Steps
from provision.agent.view import View


class Command(CommandModule):
    """Run a program, without a shell. A preview skips it, and undo can't revert it.

    Example:
        - command: make install
          args: {chdir: ~/code/tool, creates: ~/bin/tool}
        - command: {argv: [git, config, --global, user.name, New User]}
    """

    exclusive: ClassVar[Sequence[Sequence[str]]] = [("cmd", "argv")]
    one_of: ClassVar[Sequence[Sequence[str]]] = [("cmd", "argv")]
    idle: ClassVar[Sequence[str]] = ("executable", "warn")

    cmd = optional(TEXT, "The command line. Quotes work; pipes, redirections and globs need the shell module.")
    argv = optional(ListOf(TEXT, commas=True), "The program and its arguments as a list, in place of `cmd`.")
    expand_argument_vars = default(BOOL, True, "Expand ~ and $VAR in arguments. An unset variable stays as written.")

    @classmethod
    def check(cls, arguments: Mapping[str, Any]) -> None:
        name = "argv" if "argv" in arguments else "cmd"
        given = arguments[name]
        if given is UNKNOWN:
            return
        try:
            words = given if name == "argv" else shlex.split(given)
        except ValueError as error:
            raise BadArgument(f"cmd: {error}; balance the quotes, or use argv", name) from None
        check_words(words, name)

    def run(self, view: View) -> Steps:
        words = self.argv or shlex.split(self.cmd or "")
        argv = [view.expand(word, strict=False) for word in words] if self.expand_argument_vars else words
        return self.execute(view, argv, words)
