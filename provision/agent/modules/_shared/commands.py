"""Running one program and reporting its result, for command, shell, raw and script."""

import glob
import os
import shlex
from typing import ClassVar, List, Optional, Sequence, Union

from provision.agent.failure import BadArgument, Failure, explain
from provision.agent.fields import BOOL, PATH, TEXT, default, optional
from provision.agent.filesystem import DIRECTORY
from provision.agent.module import Module
from provision.agent.protocol import Result
from provision.agent.steps import Ran, Run, Steps
from provision.agent.system.heartbeat import TimedOut
from provision.agent.system.program_errors import output_fields
from provision.agent.view import View


class CommandModule(Module):
    free_form = "cmd"
    idle: ClassVar[Sequence[str]] = ("warn",)

    chdir = optional(PATH, "The folder to run in.")
    creates = optional(PATH, "Don't run if this path or glob exists.")
    removes = optional(PATH, "Run only if this path or glob exists.")
    stdin = optional(TEXT, "The command's standard input.")
    stdin_add_newline = default(BOOL, True, "End `stdin` with a newline.")
    strip_empty_ends = default(BOOL, True, "Drop the newlines at the end of stdout and stderr.")

    def execute(self, view: View, argv: List[str], shown: Union[str, List[str]]) -> Steps:
        idle = {"cmd": shown, "rc": 0, "start": None, "end": None, "delta": None, **self._output(b"", b"")}
        reason = self._reason_not_to_run(view)
        if reason:
            path, state = reason
            output = self._output(os.fsencode(f"skipped, since {path} {state}"), b"")
            return {**idle, **output, "msg": f"Did not run command since '{path}' {state}"}
        would = {"changed": True} if self.creates or self.removes else {"changed": False, "skipped": True}
        preview = {**idle, **would, "msg": "Command would have run if not in check mode"}
        stdin = os.fsencode(self.stdin + "\n" * self.stdin_add_newline) if self.stdin else None
        try:
            ran = yield from Run(argv, self.chdir, stdin, preview=preview)
        except OSError as error:
            fields = {**idle, "rc": error.errno, "cmd": " ".join(map(shlex.quote, argv))}
            raise Failure(f"Error executing command: {explain(error)}", **fields) from None
        except (Failure, TimedOut) as failure:
            if self.chdir and isinstance(failure, Failure) and view.kind(self.chdir) != DIRECTORY:
                failure.message = f"Unable to change directory: {failure.message}"
            failure.fields = {**idle, "rc": None, **failure.fields}
            raise
        result = {
            "cmd": shown,
            "rc": ran.rc,
            **time_fields(ran.started, ran.ended),
            **self._output(ran.stdout, ran.stderr),
        }
        if ran.rc:
            raise Failure("non-zero return code", **result)
        return {**result, "msg": ""}

    def _reason_not_to_run(self, view: View) -> Optional[List[str]]:
        if self.creates and self._exists(view, self.creates):
            return [self.creates, "exists"]
        if self.removes and not self._exists(view, self.removes):
            return [self.removes, "does not exist"]
        return None

    def _exists(self, view: View, pattern: str) -> bool:
        folder = os.path.join(view.folder, self.chdir or "")
        return any(view.glob(os.path.join(glob.escape(folder), text)) for text in (glob.escape(pattern), pattern))

    def _output(self, stdout: bytes, stderr: bytes) -> Result:
        return output_fields(*(data.rstrip(b"\r\n") if self.strip_empty_ends else data for data in (stdout, stderr)))


def check_words(words: Sequence[str], name: str) -> None:
    if not words:
        raise BadArgument("no command given", name)
    if any("\0" in word for word in words):
        raise BadArgument("a command can't contain a NUL character", name)


def untrimmed_result(ran: Ran) -> Result:
    """The result of script and raw. Fails if the program did."""
    result = {"rc": ran.rc, **output_fields(ran.stdout, ran.stderr)}
    if ran.rc:
        raise Failure("non-zero return code", **result)
    return result


def time_fields(started: float, ended: float) -> Result:
    from datetime import datetime

    start, end = datetime.fromtimestamp(started), datetime.fromtimestamp(ended)
    return {"start": str(start), "end": str(end), "delta": str(end - start)}
