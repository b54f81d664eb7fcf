"""Folds many targets' names into a short form for display."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_DIGITS = re.compile(r"[0-9]{1,18}")
_SHOWN_USERS = 4


def fold(names: Iterable[str]) -> str:
    """A short display form: `new_user@ml[01-04]`, `{lead,new_user}@alpha`, `{a,b,c,+197 more}@{alpha,beta}`."""
    hosts: list[str] = []
    homes_of: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        user, _, home = name.rpartition("@")
        (homes_of.setdefault(user, []) if user else hosts).append(home if user else name)
    users_on: dict[frozenset[str], list[str]] = {}
    for user, homes in homes_of.items():
        users_on.setdefault(frozenset(homes), []).append(user)
    parts = [f"{_braced(_users(users))}@{_braced(_numbered(homes_of[users[0]]))}" for users in users_on.values()]
    return ", ".join(parts + _numbered(hosts))


def fold_to(width: int, names: Sequence[str]) -> str:
    """Only the first few, if all of them don't fit."""
    folded, shown = fold(names), min(len(names), 8)
    while len(folded) > width and shown > 1:
        shown -= 1
        folded = f"{fold(names[:shown])} and {len(names) - shown} more"
    return folded


def _braced(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else "{" + ",".join(parts) + "}"


def _users(users: list[str]) -> list[str]:
    folded = _numbered(users)
    if len(folded) <= _SHOWN_USERS and sum(map(len, folded)) <= 60:
        return folded
    shown = users[: _SHOWN_USERS - 1]
    return users if len(users) <= _SHOWN_USERS else [*shown, f"+{len(users) - len(shown)} more"]


def _numbered(names: Sequence[str]) -> list[str]:
    """Join the names that differ in one number only, choosing for each name the number that joins most."""
    splits = {name: _splits(name) for name in names}
    sizes = Counter((before, after) for options in splits.values() for before, _, after in options)
    families: dict[tuple[str, str | None], list[str]] = {}
    for name, options in splits.items():
        if options:
            before, digits, after = max(reversed(options), key=lambda split: sizes[split[0], split[2]])
            families.setdefault((before, after), []).append(digits)
        else:
            families[name, None] = []
    return [start if end is None else f"{start}{_runs(found)}{end}" for (start, end), found in families.items()]


def _splits(name: str) -> list[tuple[str, str, str]]:
    return [(name[: found.start()], found[0], name[found.end() :]) for found in _DIGITS.finditer(name)]


def _runs(numbers: list[str]) -> str:
    if len(numbers) == 1:
        return numbers[0]
    runs: list[list[str]] = []
    for digits in sorted(numbers, key=lambda digits: (len(digits), digits)):
        if runs and digits == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1] = digits
        else:
            runs.append([digits, digits])
    return "[" + ",".join(first if first == last else f"{first}-{last}" for first, last in runs) + "]"
