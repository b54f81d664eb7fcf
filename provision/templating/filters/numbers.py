"""Arithmetic, and sizes in bytes or bits."""

from __future__ import annotations

import math
import re
from typing import Any

_PREFIXES = ("", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta")
_LETTERS = "BKMGTPEZY"


def log(value: float, base: float = math.e) -> float:
    return math.log10(value) if base == 10 else math.log(value, base)


def root(value: float, base: float = 2) -> float:
    return math.sqrt(value) if base == 2 else math.pow(value, 1 / base)


def human_readable(size: Any, isbits: bool = False, unit: str | None = None) -> str:
    if not isinstance(size, int | float):
        raise TypeError(f"human_readable needs a number, not {size!r}; add | int")
    if unit is None:
        power = max((power for power in range(len(_LETTERS)) if size >= 1024**power), default=0)
    else:
        power = _LETTERS.find(unit[:1].upper())
        if power < 0:
            raise ValueError(f"the unit is one of {', '.join(_LETTERS)}, not {unit!r}")
    name = _LETTERS[power] + ("b" if isbits else "B") if power else "bits" if isbits else "Bytes"
    return f"{size / 1024**power:.2f} {name}"


def human_to_bytes(size: Any, default_unit: str | None = None, isbits: bool = False) -> int:
    symbol, word = ("b", "bit") if isbits else ("B", "byte")
    if parts := re.fullmatch(r"([0-9]*\.?[0-9]+)\s*([A-Za-z]*)\s*", str(size)):
        unit = parts[2] or default_unit or "B"
        for power, (letter, prefix) in enumerate(zip(_LETTERS, _PREFIXES, strict=True)):
            if unit in (letter, letter.lower(), letter + symbol) or unit.lower().removesuffix("s") == prefix + word:
                return round(float(parts[1]) * (1 << 10 * power))
    raise ValueError(f"human_to_bytes can't read {size!r}; write it as 10, 1.5K, 2 M{symbol} or 3 giga{word}")


PROVIDES = {
    "human_readable": human_readable,
    "human_to_bytes": human_to_bytes,
    "log": log,
    "pow": math.pow,
    "root": root,
}
