"""Steps for finding and running an installer, and the arguments that such modules share."""

import os
import shlex
from typing import Any, Dict, Optional, Sequence

from provision.agent.apply.actions import PreviewContext, StopPreview
from provision.agent.failure import BadArgument, Failure
from provision.agent.fields import Kind
from provision.agent.protocol import Result
from provision.agent.steps import Ran, Run, StepGenerator
from provision.agent.system.program_errors import require_success
from provision.agent.system.redact import redact_url
from provision.agent.view import View


class _Words(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        try:
            shlex.split(str(value))
        except ValueError as error:
            raise BadArgument(f"{error}: {value}") from None
        return str(value)


WORDS = _Words()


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
