"""The step with which modules start new logins."""

from typing import Dict, NamedTuple, Sequence

from provision.agent.apply.actions import Read, ReadContext
from provision.agent.tools.shells.files import StartupFiles
from provision.agent.tools.shells.probes import COMMAND
from provision.agent.tools.shells.state import KINDS, ShellState, fresh_logins, starting_home
from provision.agent.view import View


class Logins(NamedTuple):
    home: str  # where they start
    states: Dict[str, ShellState]
    zsh_folder: str  # where zsh looks for the files that follow ~/.zshenv

    def files(self, view: View) -> StartupFiles:
        homes = filter(None, (state.variables.get("HOME") for state in self.states.values()))
        return StartupFiles(view, self.home, [self.zsh_folder, *homes])


class TryLogins(Read[Logins]):
    """Logins read the real files, so they show nothing of what a preview would have changed."""

    def __init__(self, kinds: Sequence[str] = KINDS, tools: bool = True) -> None:
        self._kinds, self._tools = kinds, tools

    def read(self, context: ReadContext) -> Logins:
        view = context.view

        def tick() -> None:
            context.heartbeat.checkpoint("trying a login")

        home = starting_home(view.environment, tick)
        environment = {**view.environment, "HOME": home}
        states = fresh_logins(environment, tick, self._kinds, self._tools)
        answers = [states[kind] for kind in KINDS if kind in states]
        zsh = view.which("zsh") if view.entry(f"{home}/.zshenv") else None
        if zsh and not any("zsh_folder" in state.all("setting") for state in answers):
            answers += fresh_logins({**environment, "SHELL": zsh}, tick, [COMMAND]).values()
        folders = (state.all("setting").get("zsh_folder") for state in answers)
        return Logins(home, states, next(filter(None, folders), home).rstrip("/") or "/")
