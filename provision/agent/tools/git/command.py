"""The command line, the variables and the failure of a git command.

`DirectGit` starts it at once, inside a `Read` or an `Action`. `GitClient`, in client.py, yields it as a step.
"""

from typing import Dict, List, Optional, Sequence

from provision.agent.failure import Failure
from provision.agent.steps import Ran
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process
from provision.agent.system.program_errors import failure_of
from provision.agent.system.redact import redact_url

# These would start another git inside each submodule, which reads that submodule's own config.
_ENTER_SUBMODULES = ("status", "diff", "diff-index", "diff-files")


class GitCommand:
    def __init__(self, program: str, folder: Optional[str], variables: Dict[str, str]) -> None:
        self.program, self.folder = program, folder
        self.variables = {**variables, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}  # we match git's English messages

    def argv(self, *arguments: str) -> List[str]:
        end = arguments.index(subcommand(arguments)) + 1
        guard = ["--ignore-submodules=dirty"] if arguments[end - 1] in _ENTER_SUBMODULES else []
        return [self.program, *arguments[:end], *guard, *arguments[end:]]

    def failure(self, arguments: Sequence[str], ran: Ran) -> Failure:
        return failure_of(f"git {subcommand(arguments)}", ran, cmd=redact_url(" ".join(self.argv(*arguments))))


class DirectGit(GitCommand):
    def __init__(self, program: str, folder: str, environment: Dict[str, str], heartbeat: Heartbeat) -> None:
        super().__init__(program, folder, environment)
        self._heartbeat = heartbeat
        self.clone_config: Dict[str, str] = {}  # set by `safe_git`; never run a command from it

    def run(self, *arguments: str) -> Ran:
        return run_process(self.argv(*arguments), self.folder or "/", self.variables, None, self._heartbeat)

    def output(self, *arguments: str) -> bytes:
        ran = self.run(*arguments)
        if ran.rc:
            raise self.failure(arguments, ran)
        return ran.stdout


def subcommand(arguments: Sequence[str]) -> str:
    return next((word for word in arguments if not word.startswith("-") and "=" not in word), arguments[0])
