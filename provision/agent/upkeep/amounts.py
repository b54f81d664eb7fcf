"""Counts and sizes, as arguments and in messages."""

import re
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import INT, Kind

_PREFIXES = "KMGTP"


class AtLeast(Kind[int]):
    name = "integer"

    def __init__(self, least: int) -> None:
        self._least = least

    def parse(self, value: Any) -> int:
        number: int = INT.parse(value)
        if number < self._least:
            raise BadArgument(f"expected {self._least} or more, got {number}")
        return number


class Amount(Kind[int]):
    """A number with an optional K, M, G, T or P, each a power of `base`."""

    def __init__(self, name: str, base: int, example: str) -> None:
        self.name, self._base, self._example = name, base, example

    def parse(self, value: Any) -> int:
        match = re.fullmatch(rf"(\d+(?:\.\d+)?) *(?:([{_PREFIXES}])I?)?B?", str(value).strip().upper(), re.ASCII)
        if not match:
            raise BadArgument(f"expected a {self.name} such as {self._example}, got {value!r}")
        power = _PREFIXES.index(match.group(2)) + 1 if match.group(2) else 0
        return int(float(match.group(1)) * self._base**power)


SIZE, INODES = Amount("size", 1024, "500G"), Amount("count", 1000, "500K")


def size_text(size: float) -> str:
    unit = "B"
    for prefix in _PREFIXES:
        if abs(size) >= 1024:
            size, unit = size / 1024, f"{prefix}iB"
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def over_limit_text(path: str, unit: str, used: int, limit: int) -> str:
    if unit == "bytes":
        return f"{path} holds {size_text(used)}, over its limit of {size_text(limit)}"
    return f"{path} holds {used:,} inodes, over its limit of {limit:,}"
