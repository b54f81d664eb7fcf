"""The errors that the controller reports to people."""

from __future__ import annotations

from typing import NamedTuple


class Place(NamedTuple):
    """Where something was written. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.file, *(str(number) for number in (self.line, self.column) if number)])


class ProvisionError(Exception):
    """Says what went wrong, where, and how to repair it. Never shown with a traceback."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class InputError(ProvisionError):
    """A flag, playbook, inventory or variable file is wrong."""


class TemplateError(InputError):
    """A template or condition can't be compiled or rendered."""


class UndefinedVariable(TemplateError):
    """A template needs a value that nobody set."""


class Unreachable(ProvisionError):
    """A target can't be logged in to, or the link to it was lost."""


class LoginRefused(Unreachable):
    """The server turned down our credentials. Trying again risks a ban."""


class AgentError(ProvisionError):
    """The login worked, but the agent behind it is stuck, broken or could not be started as another user."""


class Interrupted(BaseException):
    """The operator pressed Ctrl-C. Raised in worker threads, which never see KeyboardInterrupt."""
