import contextlib
import os
import re
import shlex
from typing import Any, Mapping, NamedTuple

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, PATH, TEXT, Controller, FileTransfer, Kind, default, optional, required
from provision.agent.module import Module
from provision.agent.modules._shared.commands import untrimmed_result
from provision.agent.sources import FILES
from provision.agent.steps import Run, Steps
from provision.agent.view import View

_FIRST_WORD = re.compile(r"""\s*((?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\])+)(\s.*|)""", re.DOTALL)


class _Call(NamedTuple):
    name: str
    content: Content
    arguments: str


class _ScriptAndArguments(Kind[_Call]):
    name = "text"

    def parse(self, value: Any) -> str:
        if not _FIRST_WORD.fullmatch(str(value)) or "\0" in str(value):
            raise BadArgument(f"expected a script's name and its arguments, got {value!r}")
        return str(value)

    def prepare(self, value: Any, arguments: Mapping[str, Any], controller: Controller) -> Any:
        word, rest = _FIRST_WORD.findall(value)[0]
        [name] = shlex.split(word)
        if not os.path.isfile(controller.find(name, "files")):
            raise BadArgument(f"{name} is not a file", "cmd")
        return [FILES.prepare(name, {"decrypt": arguments["decrypt"]}, controller), rest]

    def load(self, value: Any, view: View, transfer: FileTransfer) -> _Call:
        source = FILES.load(value[0], view, transfer)
        assert source.items[0].content
        return _Call(os.path.basename(source.path), source.items[0].content, value[1])


class _StoreScript(Action[str]):
    """Puts the script in a private folder from which programs may run, until `lifetime` ends."""

    def __init__(self, call: _Call, lifetime: contextlib.ExitStack) -> None:
        self._call, self._lifetime = call, lifetime

    def preview(self, context: PreviewContext) -> str:
        return self._call.name

    def apply(self, context: StepContext) -> str:
        path = os.path.join(self._lifetime.enter_context(context.scratch.subfolder(context.view)), self._call.name)
        with open(path, "xb") as file:
            file.writelines(self._call.content.chunks())
        os.chmod(path, 0o700)
        return path


class Script(Module):
    """Send a script to the target, run it, and remove it. A preview skips it, and undo can't revert it.

    Example:
        - script: build-kernels.sh --arch sm_80
          args: {chdir: ~/code/tool, creates: ~/code/tool/build}
    """

    free_form = "cmd"

    cmd = required(
        _ScriptAndArguments(), "The script, looked for in `files/`, and its arguments as a shell reads them."
    )
    chdir = optional(PATH, "The folder to run in.")
    creates = optional(PATH, "Don't run if this path exists.")
    removes = optional(PATH, "Run only if this path exists.")
    executable = optional(TEXT, "The interpreter, with any options, in place of the script's first line.")
    decrypt = default(BOOL, True, "Decrypt a script that ansible-vault encrypted.")

    def run(self, view: View) -> Steps:
        if self.creates and view.entry(self.creates):
            return {"skipped": True, "msg": f"{self.creates} exists, matching creates option"}
        if self.removes and not view.entry(self.removes):
            return {"skipped": True, "msg": f"{self.removes} does not exist, matching removes option"}
        skipped = {"changed": False, "skipped": True, "msg": "Check mode is not supported for this task."}
        with contextlib.ExitStack() as lifetime:
            path = yield from _StoreScript(self.cmd, lifetime)
            line = f"{self.executable or ''} {shlex.quote(path)}{self.cmd.arguments}"
            preview = None if self.creates or self.removes else skipped
            return untrimmed_result((yield from Run(["/bin/sh", "-c", line], self.chdir, preview=preview)))
