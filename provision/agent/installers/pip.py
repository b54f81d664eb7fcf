"""Installing and removing with one Python's pip, which is started only if there may be something to do."""

import json
import os
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from provision.agent.envs.redact import redact_url
from provision.agent.installers import pip_probe
from provision.agent.installers.requirements import Wishes
from provision.agent.installers.tools import Doing, failure_of, output_of
from provision.agent.protocol import Result
from provision.agent.steps import Run
from provision.agent.view import View

_UNATTENDED = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "GIT_TERMINAL_PROMPT": "0"}
_ELSEWHERE = ("-t", "--target", "--prefix", "--root", "--python")
# `-c` puts the current folder first on the path, and pip would not look there.
_LAUNCH = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv[1])"


class Done(NamedTuple):
    changed: bool
    result: Result


class Pip:
    def __init__(
        self,
        view: View,
        python: Optional[str],
        cwd: str = "",
        environment: Optional[Dict[str, str]] = None,
        program: Optional[str] = None,
    ) -> None:
        """`program` stands in for `python -m pip`. Without `python`, every call starts it."""
        self._view, self._python, self._cwd = view, python, view.resolve(cwd)
        self._environment = {**_UNATTENDED, **(environment or {})}
        self._argv = [program] if program else [python or "python3", "-m", "pip"]

    def install(
        self, words: Sequence[str], options: Sequence[str] = (), preview: Optional[Result] = None
    ) -> Doing[Done]:
        wishes = Wishes(self._view, self._cwd, [*options, *words])
        argv, before = [*self._argv, "install", *options, *words], (yield from self._ask(wishes))
        if before and wishes.is_whole and before["met"]:
            return Done(False, _idle(argv))
        result = yield from self._run(argv, before, preview)
        after = yield from self._ask(wishes)
        if not before or not after or any(word.partition("=")[0] in _ELSEWHERE for word in argv):
            return Done("Successfully installed" in result["stdout"], result)
        is_redone = before["stale"] or bool({"--force-reinstall", "--ignore-installed", "-I"} & set(options))
        return Done(is_redone or before["installed"] != after["installed"], result)

    def uninstall(
        self, words: Sequence[str], options: Sequence[str] = (), preview: Optional[Result] = None
    ) -> Doing[Done]:
        wishes = Wishes(self._view, self._cwd, words)
        before = yield from self._ask(wishes)
        is_known = before and wishes.is_whole and not any(wish.url for wish in wishes.wishes)
        argv = [*self._argv, "uninstall", "-y", *options, *(before["present"] if before and is_known else words)]
        if before and is_known and not before["present"]:
            return Done(False, _idle([*argv, *words]))
        result = yield from self._run(argv, before, preview)
        after = yield from self._ask(wishes)
        if before and after:
            return Done(before["installed"] != after["installed"], result)
        return Done("Successfully uninstalled" in result["stdout"], result)

    def _run(self, argv: List[str], before: Optional[Dict[str, Any]], preview: Optional[Result]) -> Doing[Result]:
        shown = [redact_url(word) for word in argv]
        foreseen = {**(preview or {}), "changed": True}
        ran = yield from Run(argv, self._cwd, environment=self._environment, preview=foreseen)
        if ran.rc:
            after = yield from self._ask(Wishes(self._view, self._cwd, []))
            changed = not before or not after or after["installed"] != before["installed"]
            raise failure_of("pip", ran._replace(stderr=_without_advice(ran.stderr)), cmd=shown, changed=changed)
        return {"cmd": shown, **output_of(ran)}

    def _ask(self, wishes: Wishes) -> Doing[Optional[Dict[str, Any]]]:
        """None if that Python can't say, as when it has no pip."""
        if self._python is None:
            return None
        question = {"wishes": [wish._asdict() for wish in wishes.wishes], "with_dependencies": wishes.with_dependencies}
        loader: Any = pip_probe.__loader__
        argv = [self._python, "-B", "-c", _LAUNCH, loader.get_source(pip_probe.__name__)]
        ran = yield from Run(argv, self._cwd, json.dumps(question).encode("ascii"), self._environment, reads=True)
        try:
            return None if ran.rc else dict(json.loads(os.fsdecode(ran.stdout.rpartition(b"\n")[2])))
        except ValueError:
            return None


def _without_advice(said: bytes) -> bytes:
    """After a failed build, pip goes on for longer than the compiler's last lines would be shown."""
    marks = (b"[end of output]", b"error: subprocess-exited-with-error")
    return next(filter(None, (said.partition(mark)[0].strip() for mark in marks if mark in said)), said)


def _idle(argv: List[str]) -> Result:
    return {
        "cmd": [redact_url(word) for word in argv],
        "stdout": "",
        "stdout_lines": [],
        "stderr": "",
        "stderr_lines": [],
    }
