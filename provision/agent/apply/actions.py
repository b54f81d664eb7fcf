"""Steps for work that the states in steps.py can't express, such as a walk over millions of entries.

A `Read` changes nothing. An `Action` has a `preview` and an `apply`, and the loop chooses which one to call.
"""

import shlex
from typing import TYPE_CHECKING, Callable, Dict, List, Optional, Sequence, TypeVar

from provision.agent.protocol import Result, Settings
from provision.agent.steps import Step
from provision.agent.view import View

if TYPE_CHECKING:  # the controller imports this with a module's arguments, and needs none of these
    from provision.agent.apply.writer import Writer
    from provision.agent.journal.report import Report
    from provision.agent.system.heartbeat import Heartbeat
    from provision.agent.system.scratch import Scratch

T = TypeVar("T")


class ReadContext:
    """Long work must call `heartbeat.checkpoint` often."""

    def __init__(
        self, view: View, report: "Report", heartbeat: "Heartbeat", settings: Settings, may_spool_nearby: bool
    ) -> None:
        self.view, self.report, self.heartbeat, self.settings = view, report, heartbeat, settings
        self._may_spool_nearby = may_spool_nearby

    def spool_folders(self, nearby: Optional[str]) -> List[Optional[str]]:
        """Where a large temporary file may go, best first. Even one with no name changes its folder's time."""
        return [nearby if self._may_spool_nearby else None, self.view.environment.get("TMPDIR"), "/tmp"]


class StepContext(ReadContext):
    """An action that runs a program which may change anything calls `before_command` first."""

    def __init__(
        self,
        writer: "Writer",
        heartbeat: "Heartbeat",
        settings: Settings,
        scratch: "Scratch",
        before_command: Callable[[], None],
        may_spool_nearby: bool = True,
    ) -> None:
        super().__init__(writer.view, writer.report, heartbeat, settings, may_spool_nearby)
        self.writer, self.files, self.recorder = writer, writer.files, writer.recorder
        self.scratch, self.before_command = scratch, before_command


class PreviewContext(StepContext):
    """Its `files` are the overlay."""

    def __init__(
        self,
        writer: "Writer",
        heartbeat: "Heartbeat",
        settings: Settings,
        scratch: "Scratch",
        crontabs: Dict[Optional[str], Optional[bytes]],
    ) -> None:
        super().__init__(writer, heartbeat, settings, scratch, lambda: None, may_spool_nearby=False)
        self.crontabs = crontabs  # by user, as earlier tasks would have left them
        self.is_uncertain = False  # it follows a command which it could not run
        self.follows_changes = False  # the real disk is not as this task would find it
        self.has_missed_changes = False  # and an action has had to judge by it


class Read(Step[T]):
    def read(self, context: ReadContext) -> T:
        raise NotImplementedError


class EndOfPreview(BaseException):
    """Ends a module whose preview can't go further. After a `command`, later tasks are uncertain."""

    def __init__(self, command: Optional[str], result: Optional[Result] = None) -> None:
        self.command, self.result = command, {"changed": True} if result is None else result


class Action(Step[T]):
    # What undo will list as not reverted. None if the action journals its own changes, or leaves nothing behind.
    irreversible: Optional[str] = None

    def preview(self, context: PreviewContext) -> T:
        raise EndOfPreview(self.irreversible)

    def apply(self, context: StepContext) -> T:
        raise NotImplementedError


class StopPreview(Action[None]):
    """Ends a preview here, and reports that the task would do `what`. A real run continues."""

    def __init__(self, *what: str, preview: Optional[Result] = None, skip: str = "") -> None:
        """With `skip`, the task is reported as skipped for that reason."""
        self._command = None if skip else shown_command(what)
        self._result = {"skipped": True, "msg": skip} if skip else {**(preview or {}), "changed": True}

    def preview(self, context: PreviewContext) -> None:
        raise EndOfPreview(self._command, self._result)

    def apply(self, context: StepContext) -> None:
        pass


def shown_command(argv: Sequence[str]) -> str:
    from provision.agent.system.redact import redact_url

    is_script = len(argv) == 3 and argv[0].endswith("sh") and argv[1] == "-c"
    return redact_url(argv[2].strip() if is_script else " ".join(map(shlex.quote, argv)))
