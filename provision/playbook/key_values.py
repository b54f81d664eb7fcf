"""Ansible's one-line arguments: `path=/tmp/x mode=0644`, and commands with a few such pairs among their words."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from provision.errors import InputError, Place
from provision.source.values import Map, Text

_PIECE = re.compile(r"""\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S""", re.DOTALL)
_PAIR = re.compile(r"([A-Za-z_][\w-]*|\{\{.*?\}\}\w*)=(.*)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}


def _words(text: str) -> Iterator[tuple[int, int]]:
    """Where each word starts and ends. Quotes and Jinja blocks hold a word together."""
    start = end = -1
    for piece in _PIECE.finditer(text):
        if piece.start() != end:
            if start >= 0:
                yield start, end
            start = piece.start()
        end = piece.end()
    if start >= 0:
        yield start, end


def _value(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match.group(1), match.group()), text)


def split_pairs(text: str, place: Place, takes: Callable[[str], bool] = lambda name: True) -> tuple[Map, str]:
    """The `name=value` pairs that `takes` accepts, and the rest of the text as it was spaced."""
    # What the operator marked !unsafe stays so.
    marked: Callable[[str], str] = (lambda part: Text(part, place)) if isinstance(text, Text) else str
    pairs, rest, position = Map(place), "", 0
    for start, end in _words(text):
        pair = _PAIR.fullmatch(text, start, end)
        if pair and takes(pair.group(1)):
            value = pair.group(2)
            if value in ("'", '"') or (value[:1] in ("'", '"') and value[0] not in value[1:]):
                raise InputError(f"the quote after {pair.group(1)}= is never closed", place)
            pairs[marked(pair.group(1))] = marked(_value(value))
            rest, position = rest + text[position:start].rstrip(" "), end
    rest += text[position:]
    return pairs, marked(rest.strip(" ") if pairs else rest) if rest.strip() else ""
