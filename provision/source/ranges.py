"""Ranges of names: Slurm's `ml[01-04,07]` and Ansible's `ml[01:04]`."""

from __future__ import annotations

import itertools
import math
import re
import string

from provision.errors import InputError, Place

MAX_NAMES = 100_000
MAX_NAME_LENGTH = 255

_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_NUMBERS = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?|([0-9]{0,18}):([0-9]{1,18})(?::([0-9]{1,18}))?")
_LETTERS = re.compile(r"([a-zA-Z])[-:]([a-zA-Z])(?::([0-9]{1,18}))?")


def expand(text: str, place: Place | None) -> list[str]:
    """Every name that `text` stands for. Commas outside brackets separate names."""
    names: list[str] = []
    for item in split_outside_brackets(text, ","):
        pieces = _BRACKETS.split(item)
        if any("[" in fixed or "]" in fixed for fixed in pieces[::2]):
            raise InputError(f"the brackets in {item[:80]!r} are unbalanced; write a range as ml[01-04]", place)
        choices: list[list[str]] = []
        room = MAX_NAMES - len(names)
        for index, piece in enumerate(pieces):
            choices.append(_choices(piece, room, item, place) if index % 2 else [piece])
            room //= len(choices[-1])
        if math.prod(map(len, choices)) + len(names) > MAX_NAMES:
            raise _too_many(item, place)
        if sum(max(map(len, choice)) for choice in choices) > MAX_NAME_LENGTH:
            raise InputError(f"{item[:40]!r}... is longer than the limit of {MAX_NAME_LENGTH} characters", place)
        names.extend(map("".join, itertools.product(*choices)))
    return names


def split_outside_brackets(text: str, separators: str) -> list[str]:
    """The non-empty, trimmed parts of `text`."""
    parts, depth, start = [], 0, 0
    for index, character in enumerate(text):
        if character in "[({":
            depth += 1
        elif character in "])}":
            depth = max(0, depth - 1)
        elif character in separators and not depth:
            parts.append(text[start:index])
            start = index + 1
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]


def _too_many(item: str, place: Place | None) -> InputError:
    return InputError(f"{item[:80]!r} is more than the limit of {MAX_NAMES:,} names; narrow the range", place)


def _choices(inside: str, room: int, item: str, place: Place | None) -> list[str]:
    found: list[str] = []
    for part in map(str.strip, inside.split(",")):
        if letters := _LETTERS.fullmatch(part):
            low, high = (string.ascii_letters.index(letter) for letter in letters.group(1, 2))
            step, width = int(letters[3] or 1), 0
        elif numbers := _NUMBERS.fullmatch(part):
            first = numbers[1] or numbers[3] or "0"
            last = numbers[2] or numbers[4] or first
            low, high, step = int(first), int(last), int(numbers[5] or 1)
            width = len(first) if first.startswith("0") else 0
        else:
            examples = "[01-04], [1,3,7-9], [01:10:2] or [a:f]"
            raise InputError(f"can't read the range [{inside[:40]}] in {item[:80]!r}; write it as {examples}", place)
        if low > high or not step:
            raise InputError(f"the range [{part}] in {item[:80]!r} is empty; count upwards, as in [01-04]", place)
        values = range(low, high + 1, step)
        if len(found) + len(values) > room:
            raise _too_many(item, place)
        found.extend(string.ascii_letters[value] if letters else f"{value:0{width}}" for value in values)
    return found
