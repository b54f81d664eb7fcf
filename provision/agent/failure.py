"""How a task goes wrong, and the wording that such messages share."""

import contextlib
import errno
from typing import Any, Container, Iterable, Iterator, Optional

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Failure(Exception):
    """Fails the task. `fields` go into its result beside `msg`."""

    def __init__(self, message: str, **fields: Any) -> None:
        super().__init__(message)
        self.message = message
        self.fields = fields


class BadArgument(Failure):
    """A task's argument is wrong. `name` lets the controller point at the line that holds it."""

    def __init__(self, message: str, name: Optional[str] = None) -> None:
        super().__init__(message)
        self.name = name


class Cancelled(BaseException):
    """The controller has gone or given up. Not an Exception, so that no module swallows it."""


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing."""
    import difflib

    close = difflib.get_close_matches(str(word), list(known), n=1)
    return f" (did you mean '{close[0]}'?)" if close else ""


def and_more(count: int) -> str:
    """What follows the first of so many names."""
    return f" and {count - 1:,} more" if count > 1 else ""


def explain(error: OSError) -> str:
    remedy = "; free some space there and run again" if error.errno in NO_ROOM else ""
    where = f"{error.filename}: " if isinstance(error.filename, str) else ""
    return f"{where}{error.strerror or error}{remedy}"


@contextlib.contextmanager
def ignoring(codes: Container[Optional[int]]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in codes:
            raise
