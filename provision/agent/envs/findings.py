"""What the doctor reports."""

from typing import List, NamedTuple

_NAMED = 3


class Finding(NamedTuple):
    kind: str
    cause: str
    fix: str


def some(names: List[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
