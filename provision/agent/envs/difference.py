"""One way in which two snapshots differ."""

from typing import NamedTuple


class Difference(NamedTuple):
    kind: str
    name: str
    change: str
    detail: str = ""
    group: str = ""  # the package or clone that a file belongs to
    patch: str = ""
    by: str = ""  # who made it so, and when, where that is known
    time: int = 0
