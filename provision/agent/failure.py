"""How a task goes wrong, and the wording that such messages share."""

import contextlib
import errno
import time
from typing import Any, Callable, Container, Iterable, Iterator, Optional, TypeVar

T = TypeVar("T")

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
GONE = (errno.ENOENT, errno.ESTALE)  # the second, where another machine removed it

_STALE_TRIES = 8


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


class Appeared(FileExistsError):
    """A name that seemed free is taken. It was made just now, or an NFS client still had it cached as missing."""


class Cancelled(BaseException):
    """The controller has gone or given up. Not an Exception, so that no module swallows it."""


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A hint to append to a message, if `word` is a few slips of the keyboard away from a known one."""
    typed = str(word)
    close = [(_slips(typed.lower(), str(name).lower()), str(name)) for name in known]
    likely = [(slips, name) for slips, name in close if slips is not None]
    return f" (did you mean '{min(likely)[1]}'?)" if likely else ""


def _slips(typed: str, name: str) -> Optional[int]:
    """How many letters were added, dropped, changed or swapped; None for more than one in four."""
    longest = max(len(typed), len(name))
    allowed = max(1, longest // 4) if longest > 2 else 0
    # With another first letter, a short word is another word, as `mail` is beside `fail`.
    if abs(len(typed) - len(name)) > allowed or (longest < 6 and typed[1:] == name[1:] and typed != name):
        return None
    rows = [list(range(len(name) + 1))]
    for i, letter in enumerate(typed, 1):
        row = [i]
        for j, other in enumerate(name, 1):
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != other)))
            if i > 1 and j > 1 and letter == name[j - 2] and other == typed[i - 2]:
                row[-1] = min(row[-1], rows[-2][j - 2] + 1)
        if min(row) > allowed:
            return None
        rows = [rows[-1], row]
    return rows[-1][-1] if rows[-1][-1] <= allowed else None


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


def again_if_stale(
    look: Callable[[], T], expire: Callable[[], None] = lambda: None, may_repeat: Callable[[], bool] = lambda: True
) -> T:
    """Looks again if another machine has created, replaced or removed what a name led to."""
    for attempt in range(_STALE_TRIES - 1):
        try:
            return look()
        except OSError as error:
            if not (error.errno == errno.ESTALE or isinstance(error, Appeared)) or not may_repeat():
                raise
        expire()
        time.sleep(0.01 * attempt)
    return look()
