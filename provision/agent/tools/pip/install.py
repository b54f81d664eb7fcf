"""Installing and removing with one Python's pip, which is started only if there may be something to do."""

import json
import os
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from provision.agent.failure import Failure
from provision.agent.protocol import Result
from provision.agent.steps import Notice, Ran, Run, StepGenerator
from provision.agent.system.program_errors import failure_of, output_fields
from provision.agent.system.redact import redact_url
from provision.agent.system.shared_access import others_can_write
from provision.agent.tools.pip import probe
from provision.agent.tools.pip.preferred import HELD_HINT, PreferredVersions
from provision.agent.tools.pip.requirements import PipRequest
from provision.agent.tools.pip.venvs import require_own_links
from provision.agent.view import View

_UNATTENDED = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "GIT_TERMINAL_PROMPT": "0"}
_DESTINATION_OPTIONS = ("-t", "--target", "--prefix", "--root", "--python")
# `-c` puts the current folder first on the path, and pip would not look there.
_LAUNCH = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop(1))"
_RUN_PIP = "import runpy; runpy.run_module('pip', run_name='__main__', alter_sys=True)"
_NOT_RUN = Ran(0, b"", b"", 0, 0)


class PipResult(NamedTuple):
    changed: bool
    result: Result


class PipClient:
    def __init__(
        self,
        view: View,
        python: Optional[str],
        cwd: str = "",
        environment: Optional[Dict[str, str]] = None,
        program: Optional[str] = None,
    ) -> None:
        """`program` replaces `python -m pip`. Without `python`, every call starts it."""
        self._view, self._python, self._cwd = view, python, view.resolve(cwd)
        self._environment = {**_UNATTENDED, **(environment or {})}
        self._program = program

    def install(
        self,
        words: Sequence[str],
        options: Sequence[str] = (),
        preview: Optional[Result] = None,
        prefer: Sequence[str] = (),
    ) -> StepGenerator[PipResult]:
        request = PipRequest(self._view, self._cwd, [*options, *words])
        before = yield from self._ask(request)
        argv = [*self._command(before, "install"), *options, *words]
        if before and request.is_understood and before["met"]:
            return PipResult(False, _result(argv))
        preferred = PreferredVersions(prefer, _versions(before))
        result = yield from self._run(argv, before, preview, preferred)
        after = yield from self._ask(request)
        if preferred.hold_replaced(_versions(after)):
            result = yield from self._run(argv, after, preview, preferred)
            after = yield from self._ask(request)
        for message in preferred.given_up(_versions(after)):
            yield Notice(message)
        is_elsewhere = any(word.partition("=")[0] in _DESTINATION_OPTIONS for word in [*options, *words])
        if not before or not after or is_elsewhere:
            return PipResult("Successfully installed" in result["stdout"], result)
        is_redone = before["stale"] or bool({"--force-reinstall", "--ignore-installed", "-I"} & set(options))
        return PipResult(is_redone or before["installed"] != after["installed"], result)

    def uninstall(
        self, words: Sequence[str], options: Sequence[str] = (), preview: Optional[Result] = None
    ) -> StepGenerator[PipResult]:
        request = PipRequest(self._view, self._cwd, words)
        before = yield from self._ask(request)
        is_known = before and request.is_understood and not any(item.url for item in request.items)
        names = before["present"] if before and is_known else words
        argv = [*self._command(before, "uninstall", "-y"), *options, *names]
        if before and is_known and not before["present"]:
            return PipResult(False, _result([*argv, *words]))
        result = yield from self._run(argv, before, preview)
        after = yield from self._ask(request)
        if before and after:
            return PipResult(before["installed"] != after["installed"], result)
        return PipResult("Successfully uninstalled" in result["stdout"], result)

    def _command(self, answer: Optional[Dict[str, Any]], verb: str, *options: str) -> List[str]:
        python, borrowed = self._python or "python3", answer and answer["borrowed"]
        if self._program:
            return [self._program, verb, *options]
        if borrowed:
            return [python, f"{borrowed}/pip", verb, *options]
        uv = self._view.which("uv") if borrowed == "" else None
        if uv:
            return [os.path.join(self._view.folder, uv), "pip", verb, "--python", python]
        # `-m pip` would run a pip.py that a teammate left in the folder.
        is_shared = others_can_write(self._view, self._cwd, or_replace=False)
        return [python, *(["-c", _LAUNCH, _RUN_PIP] if is_shared else ["-m", "pip"]), verb, *options]

    def _check_destinations(self, argv: List[str]) -> None:
        require_own_links(self._view, os.path.dirname(os.path.dirname(self._python or argv[0])))
        for word, following in zip(argv, [*argv[1:], ""]):
            option, _, value = word.partition("=")
            if option in _DESTINATION_OPTIONS:
                self._view.resolve(
                    os.path.join(self._cwd, value or following), follow=option != "--python", to_write=True
                )

    def _run(
        self,
        argv: List[str],
        before: Optional[Dict[str, Any]],
        preview: Optional[Result],
        preferred: Optional[PreferredVersions] = None,
    ) -> StepGenerator[Result]:
        self._check_destinations(argv)
        if before and before["borrowed"] == "" and not self._program and argv[0] == self._python:
            raise Failure(f"{self._python} has no pip and no ensurepip; put uv on PATH, or name a pip as `executable`")
        shown = [redact_url(word) for word in argv]
        while True:
            held = preferred.constraints() if preferred else None
            command = [*argv, "--constraint", "/dev/stdin"] if held else argv
            ran = yield from Run(
                command, self._cwd, held, self._environment, preview={**(preview or {}), "changed": True}
            )
            if not (ran.rc and preferred and preferred.give_way(os.fsdecode(ran.stdout + b"\n" + ran.stderr))):
                break
        if ran.rc:
            after = yield from self._ask(PipRequest(self._view, self._cwd, []))
            changed = not before or not after or after["installed"] != before["installed"]
            stderr = _without_advice(ran.stderr) + (b"\n" + HELD_HINT.encode() if held else b"")
            raise failure_of("pip", ran._replace(stderr=stderr), cmd=shown, changed=changed)
        return _result(argv, ran)

    def _ask(self, request: PipRequest) -> StepGenerator[Optional[Dict[str, Any]]]:
        """None if that Python can't say."""
        if self._python is None:
            return None
        question = {"items": [item._asdict() for item in request.items], "with_dependencies": request.with_dependencies}
        argv = probe_command(self._python)
        ran = yield from Run(argv, self._cwd, json.dumps(question).encode("ascii"), self._environment, reads=True)
        try:
            return None if ran.rc else dict(json.loads(os.fsdecode(ran.stdout.rpartition(b"\n")[2])))
        except ValueError:
            return None


def _versions(answer: Optional[Dict[str, Any]]) -> Dict[str, str]:
    return {name: state[0] for name, state in answer["installed"].items()} if answer else {}


def probe_command(python: str) -> List[str]:
    loader: Any = probe.__loader__
    return [python, "-B", "-c", _LAUNCH, loader.get_source(probe.__name__)]


def _without_advice(stderr: bytes) -> bytes:
    """After a failed build, pip prints so much advice that it would hide the compiler's last lines."""
    marks = (b"[end of output]", b"error: subprocess-exited-with-error")
    return next(filter(None, (stderr.partition(mark)[0].strip() for mark in marks if mark in stderr)), stderr)


def _result(argv: List[str], ran: Ran = _NOT_RUN) -> Result:
    return {"cmd": [redact_url(word) for word in argv], **output_fields(ran.stdout, ran.stderr, clean=redact_url)}
