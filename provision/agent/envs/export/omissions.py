"""What an export's files can't hold."""

from typing import NamedTuple

NO_HASH, UNREACHABLE = "no hash", "its index could not be reached"


class Omission(NamedTuple):
    kind: str
    name: str
    detail: str
