"""Steps for finding and running an installer, and the arguments that such modules share."""

import os
import re
import shlex
from typing import Any, Dict, Generator, Optional, Sequence, TypeVar

from provision.agent.apply.actions import Action, EndOfPreview, PreviewContext, StepContext, shown_command
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import Kind
from provision.agent.protocol import Result
from provision.agent.steps import Ran, Run, Step
from provision.agent.system.program_errors import require_success
from provision.agent.system.redact import redact_url
from provision.agent.view import View

T = TypeVar("T")
StepGenerator = Generator[Step[Any], Any, T]


class _Umask(Kind[int]):
    name = "text"

    def parse(self, value: Any) -> int:
        text = getattr(value, "spelling", None) or (f"{value:o}" if isinstance(value, int) else str(value))
        if not re.fullmatch("0*[0-7]{1,3}", text):
            raise BadArgument(f'expected octal digits such as "0027", got {value!r}')
        return int(text, 8)


class _Words(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        try:
            shlex.split(str(value))
        except ValueError as error:
            raise BadArgument(f"{error}: {value}") from None
        return str(value)


UMASK, WORDS = _Umask(), _Words()


class StopPreview(Action[None]):
    """Ends a preview here, and reports that the task would do `what`. A real run continues."""

    def __init__(self, *what: str, preview: Optional[Result] = None) -> None:
        self._command, self._result = shown_command(what), {**(preview or {}), "changed": True}

    def preview(self, context: PreviewContext) -> None:
        raise EndOfPreview(self._command, self._result)

    def apply(self, context: StepContext) -> None:
        pass


class _StopUncertainPreview(StopPreview):
    def preview(self, context: PreviewContext) -> None:
        if context.is_uncertain:
            super().preview(context)


def missing(message: str, *what: str) -> StepGenerator[Failure]:
    """The failure to raise for something that isn't there, unless this previews a run that may make it first."""
    yield _StopUncertainPreview(*what)
    return Failure(message)


def require_program(view: View, name: str, *arguments: str) -> StepGenerator[str]:
    found = view.which(name)
    if found is None:
        link = view.entry(name, follow=False) if "/" in name else None
        reason = f"is a link to {link.target}, which does not exist" if link and link.target else "is not a program"
        reason = reason if "/" in name else "is not on PATH; load its module with `activate`, or give its path"
        raise (yield from missing(f"{name} {reason}", name, *arguments))
    return os.path.join(view.folder, found)


def output_of(ran: Ran) -> Result:
    result: Result = {}
    for name, data in (("stdout", ran.stdout), ("stderr", ran.stderr)):
        result[name] = redact_url(os.fsdecode(data))
        result[f"{name}_lines"] = result[name].splitlines()
    return result


def run_tool(
    what: str,
    argv: Sequence[str],
    cwd: Optional[str] = None,
    environment: Optional[Dict[str, str]] = None,
    preview: Optional[Result] = None,
) -> StepGenerator[Ran]:
    """Run a program that changes something, and must succeed."""
    ran = yield from Run(argv, cwd, environment=environment, preview={**(preview or {}), "changed": True})
    return require_success(what, ran, cmd=[redact_url(word) for word in argv])
