"""The `activate` keyword: the variables that scripts, modules and an env leave behind, worked out once per block."""

import os
import shlex
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

from provision.agent.envs.activation import (
    Variables,
    checked_line,
    module_lines,
    run_hooks,
    variables_after,
    variables_before_hooks,
)
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process
from provision.agent.tools.conda.locations import config_argv, config_values, find_tool, is_conda_env, prefix_named
from provision.agent.view import View


class Activation(NamedTuple):
    """One use of the keyword."""

    place: str  # tells one block from the next
    environment: Variables  # the `environment` keywords at its level and above it
    source: Sequence[str] = ()
    modules: Sequence[str] = ()
    env: Optional[str] = None


class Activated(NamedTuple):
    variables: Variables
    is_complete: bool  # false in a preview, if an earlier task has yet to make something that it needs


class _ScriptNotOnDisk(Exception):
    pass


class Activator:
    """Remembers the activations around the latest task, outermost first."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._levels: List[Tuple[Activation, Activated]] = []

    def enter(
        self,
        sent: Sequence[Dict[str, Any]],
        variables: Variables,
        view_with: Callable[[Variables], View],
        lenient: bool,
    ) -> Activated:
        """`lenient` is for a preview after a command that it could not run."""
        is_complete = True
        for depth, activation in enumerate(Activation(**fields) for fields in sent):
            previous, known = self._levels[depth] if depth < len(self._levels) else (None, None)
            if known is None or previous != activation or not (known.is_complete or lenient):
                shell = _ActivationShell({**variables, **activation.environment}, view_with, self._heartbeat, lenient)
                del self._levels[depth:]
                known = shell.activate(activation)
                self._levels.append((activation, known))
            variables, is_complete = known.variables, is_complete and known.is_complete
        del self._levels[len(sent) :]
        return Activated(variables, is_complete)


class _ActivationShell:
    def __init__(
        self, variables: Variables, view_with: Callable[[Variables], View], heartbeat: Heartbeat, lenient: bool
    ) -> None:
        self.variables, self.is_complete = variables, True
        self._view_with, self._heartbeat, self._lenient = view_with, heartbeat, lenient

    @property
    def _view(self) -> View:
        return self._view_with(self.variables)

    def activate(self, activation: Activation) -> Activated:
        for stage in (self._load, self._enter_env):
            try:
                stage(activation)
            except _ScriptNotOnDisk:
                self.is_complete = False
            except Failure as failure:
                if self.is_complete and not self._lenient:
                    raise Failure(f"activate: {failure.message}", **failure.fields) from None
                self.is_complete = False
        return Activated(self.variables, self.is_complete)

    def _load(self, activation: Activation) -> None:
        lines = []
        for script in activation.source:
            path = os.path.join(self._view.folder, self._view.expand(script))
            if self._view.kind(path) != FILE:
                raise Failure(f"there is no script {path}")
            if not _is_on_disk(self._view, path):
                raise _ScriptNotOnDisk()
            lines.append(checked_line(f". {shlex.quote(path)}", f"{path} failed"))
        lines += module_lines(activation.modules)
        self.variables = variables_after(lines, self._view, self.variables, self._heartbeat)

    def _enter_env(self, activation: Activation) -> None:
        if activation.env is None:
            return
        view = self._view
        named = view.expand(activation.env)
        is_path = "/" in named or named.startswith(".")
        # Resolved once, so that a block stays with one env even if the link changes.
        prefix = view.resolve(named if is_path else prefix_named(view, named, envs_dirs=self._envs_dirs()))
        self.variables = variables_before_hooks(view, prefix)  # a preview keeps these if the env is yet to be made
        if not is_conda_env(view, prefix) and not view.entry(os.path.join(prefix, "pyvenv.cfg")):
            raise Failure(f"there is no conda env or venv at {prefix}")
        self.variables = run_hooks(view, prefix, self.variables, self._heartbeat)

    def _envs_dirs(self) -> List[str]:
        view, tool = self._view, find_tool(self._view)
        if tool is None:
            return []
        argv = config_argv(view, tool, "envs_dirs")
        ran = run_process(argv, view.folder, self.variables, None, self._heartbeat)
        return config_values(ran.stdout, "envs_dirs")


def _is_on_disk(view: View, path: str) -> bool:
    """Whether bash would read what the view holds, which in a preview may be an earlier task's."""
    entry = view.entry(path)
    return entry is not None and os.path.exists(path) and os.stat(path).st_ino == entry.inode
