"""Comparing version numbers."""

from __future__ import annotations

import re
from collections.abc import Callable
from operator import eq, ge, gt, le, lt, ne
from typing import Any

_SPELLINGS = {eq: "== = eq", ne: "!= <> ne", lt: "< lt", le: "<= le", gt: "> gt", ge: ">= ge"}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    name: compare for compare, names in _SPELLINGS.items() for name in names.split()
}
_NUMBER = r"(0|[1-9][0-9]*)"


def _loose(text: str) -> Any:
    return [int(part) if part.isdecimal() else part for part in re.findall(r"[0-9]+|[a-z]+|[^0-9a-z.]+", text)]


def _strict(text: str) -> Any:
    parts = re.fullmatch(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?", text)
    if parts is None:
        raise ValueError(f"{text!r} is not a strict version such as 1.2, 1.2.3 or 1.2b1")
    return int(parts[1]), int(parts[2]), int(parts[3] or 0), parts[4] or "final", int(parts[5] or 0)


def _semantic(text: str) -> Any:
    parts = re.fullmatch(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?", text)
    if parts is None:
        raise ValueError(f"{text!r} is not a semantic version such as 1.2.3 or 1.2.3-rc.1")
    stage = [(0, int(part)) if part.isdecimal() else (1, part) for part in parts[4].split(".")] if parts[4] else []
    return int(parts[1]), int(parts[2]), int(parts[3]), not stage, stage


def _pep440(text: str) -> Any:
    from packaging.version import Version

    return Version(text)


_KINDS = {"loose": _loose, "strict": _strict, "semver": _semantic, "semantic": _semantic, "pep440": _pep440}


def version(
    value: Any, version: Any, operator: str = "eq", strict: bool | None = None, version_type: str | None = None
) -> bool:
    if strict is not None and version_type is not None:
        raise ValueError("the version test takes strict or version_type, not both")
    kind = version_type or ("strict" if strict else "loose")
    if kind not in _KINDS:
        raise ValueError(f"version_type is one of {', '.join(_KINDS)}, not {kind!r}")
    if operator not in _OPERATORS:
        raise ValueError(f"a version's operator is one of {' '.join(_OPERATORS)}, not {operator!r}")
    if value in ("", None) or version in ("", None):
        raise ValueError("the version test was given an empty version")
    # An unquoted 3.10 in a variables file is the version that was typed, not 3.1.
    first, second = (str(getattr(each, "spelling", each)) for each in (value, version))
    try:
        return bool(_OPERATORS[operator](_KINDS[kind](first), _KINDS[kind](second)))
    except TypeError:
        raise ValueError(f"can't order the versions {first!r} and {second!r}; try version_type='pep440'") from None


PROVIDES = {"version": version, "version_compare": version}
