"""The errors that the controller reports to people."""

from __future__ import annotations

import os
from typing import NamedTuple

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
# When installed, in a checkout, and the play that joins a team.
_SHIPPED_FOLDERS = (
    f"{_PACKAGE}/shipped/playbooks/",
    f"{os.path.dirname(_PACKAGE)}/playbooks/",
    f"{_PACKAGE}/team/playbooks/",
)


class Place(NamedTuple):
    """Where something was written. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    @property
    def _shipped_path(self) -> str:
        path = os.path.abspath(self.file)
        return next((path.removeprefix(folder) for folder in _SHIPPED_FOLDERS if path.startswith(folder)), "")

    @property
    def is_shipped(self) -> bool:
        return bool(self._shipped_path)

    @property
    def shown_file(self) -> str:
        """A file of ours is named by its role or playbook, since where we are installed helps nobody."""
        match self._shipped_path.split("/", 2):
            case [""]:
                return self.file
            case ["roles", role, file]:
                return f"shipped role {role}, {file}"
            case [playbook]:
                return f"shipped playbook {playbook}"
        return f"shipped file {self._shipped_path}"

    def __str__(self) -> str:
        numbers = (self.line,) if self.is_shipped else (self.line, self.column)
        return ":".join([self.shown_file, *(str(number) for number in numbers if number)])


class ProvisionError(Exception):
    """Says what went wrong, where, and how to repair it. Never shown with a traceback."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        if self.place is None:
            return self.message
        return f"{self.message} (at {self.place})" if self.place.is_shipped else f"{self.place}: {self.message}"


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
