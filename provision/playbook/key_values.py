"""Ansible's one-line arguments: `path=/tmp/x mode=0644`, and commands with a few such pairs among their words."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator

from provision.errors import InputError, Place
from provision.source.values import Map, Text
from provision.source.yaml_reader import SourceWarning

_PIECE = re.compile(r"""\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S""", re.DOTALL)
_PAIR = re.compile(r"([A-Za-z_][\w-]*|\{\{.*?\}\}\w*)=(.*)", re.DOTALL)
# Python's escapes without the octal ones, so that a regular expression's \1 stays.
_ESCAPE = re.compile(r"""\\(?:[\\'"abfnrtv]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[ -|]+?\})""")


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


def _value(name: str, written: str, place: Place) -> str:
    try:
        text = _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), written)
        text.encode("utf-8", "surrogateescape")
    except UnicodeError:
        raise InputError(f"an escape after {name}= names no character; write \\\\ for a backslash", place) from None
    if "\b" in text:
        message = f"{place}: in {name}=..., \\b is a backspace, as in Ansible; write \\\\b for the edge of a word"
        warnings.warn(SourceWarning(message), stacklevel=1)
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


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
            pairs[marked(pair.group(1))] = marked(_value(pair.group(1), value, place))
            rest, position = rest + text[position:start].rstrip(" "), end
    rest += text[position:]
    return pairs, marked(rest.strip(" ") if pairs else rest) if rest.strip() else ""
