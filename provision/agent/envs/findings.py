"""What the doctor reports."""

from typing import List, NamedTuple

_MAX_NAMES = 3


class EnvFinding(NamedTuple):
    kind: str
    cause: str
    fix: str


def first_few(names: List[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else "")
