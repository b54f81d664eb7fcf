"""What is wrong with a playbook, and how sure it is that a run meets it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from provision.errors import InputError


class Reach(IntEnum):
    """Whether this run gets to something. Of several conditions on the way, the lowest counts."""

    NEVER = 0
    MAYBE = 1
    SURELY = 2


class Fault(NamedTuple):
    """An error that fails a task when the run gets to it."""

    error: InputError
    reach: Reach
    is_handled: bool = False  # by ignore_errors, failed_when or a rescue
    may_be_intended: bool = False  # such as a module or a file for another system, behind a condition
    label: str = "fails if it is reached"

    @property
    def is_certain(self) -> bool:
        """To fail the run."""
        return self.reach == Reach.SURELY and not self.is_handled

    @property
    def labelled(self) -> str:
        """As a warning."""
        return f"{self.error} [{self.label}]"

    def refuses(self, unattended: bool) -> bool:
        """Nobody reads the warnings of a release or a schedule."""
        return self.is_certain or (unattended and not self.may_be_intended)


class InputErrors(InputError):
    """Several errors, reported together."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__("\n".join(distinct(errors)))


def distinct(errors: Iterable[InputError]) -> list[str]:
    return list(dict.fromkeys(map(str, errors)))


@contextlib.contextmanager
def collected(errors: list[InputError]) -> Iterator[None]:
    """Notes an error and goes on after the block, so that one mistake doesn't hide the next."""
    try:
        yield
    except InputError as error:
        errors.append(error)
