"""Finds a recorded block, line or INI option in a file's text, and takes it out."""

import os
from typing import Iterable, List, NamedTuple, Tuple

from provision.agent.journal import claims
from provision.agent.journal.claims import digest_of
from provision.agent.prune.record import Item
from provision.agent.system.ini import active_settings, find_sections
from provision.agent.system.lines import Lines


class Found(NamedTuple):
    places: List[range]
    is_intact: bool  # it is there once, as a run left it


def find(item: Item, lines: Lines) -> Found:
    first, second = _names(item)
    if item.kind == claims.BLOCK:
        marks = [index for index, text in enumerate(lines.texts) if text in (first, second)]
        whole = lines.texts[marks[0] : marks[-1] + 1] if marks else []
        return Found([range(marks[0], marks[-1] + 1)] if marks else [], digest_of(*whole) in item.digests)
    if item.kind == claims.INI_OPTION:
        values = [(setting.line, setting.value or b"") for setting in active_settings(lines, first, second)]
    else:
        values = list(enumerate(lines.texts)) if item.kind == claims.LINE else []
    places = [range(index, index + 1) for index, value in values if digest_of(value) in item.digests]
    return Found(places, len(places) == 1)


def overlaps(item: Item, others: Iterable[Item], lines: Lines) -> bool:
    """As when a task that wrote a line was rewritten to set the same INI option."""
    own = {index for place in find(item, lines).places for index in place}
    return any(own.intersection(place) for other in others for place in find(other, lines).places)


def without(item: Item, text: bytes) -> bytes:
    lines = Lines(text)
    found = find(item, lines)
    if not found.is_intact:
        return text
    [place], section = found.places, _names(item)[0]
    if item.kind == claims.INI_OPTION and section:
        body = next(body for body in find_sections(lines, section) if place.start in body)
        if not any(lines.texts[index].strip() for index in body if index not in place):
            place = range(body.start - 1, place.stop)  # its heading goes with a section's last option
    lines.replace(place.start, place.stop, [])
    return bytes(lines)


def _names(item: Item) -> Tuple[bytes, bytes]:
    first, _, second = os.fsencode(item.name).partition(b"\n")
    return first, second
