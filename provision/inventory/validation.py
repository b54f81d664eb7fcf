"""Checks that parsed YAML has the expected shape, with errors that say what to write."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.source.values import Map, Seq, Text, kind_of, place_of

NOT_IN_NAMES = re.compile(r"^[-.]|[,:@/\\\[\]{}()*?!&~\x00-\x1f\x7f-\x9f]")
_NOT_IN_WORDS = re.compile(r"^-|[\s\x00-\x1f\x7f-\x9f]")


def cluster_hint(name: str, clusters: Collection[str]) -> str:
    """What to append to "unknown cluster"."""
    known = f"use one of {', '.join(clusters)}, or " if clusters else ""
    return f"{did_you_mean(name, clusters)}; {known}define it under `clusters:`"


def mapping(value: object, what: str, example: str, place: Place) -> Map:
    """`value` as a mapping; nothing counts as an empty one."""
    if isinstance(value, Map):
        return value
    if value is None:
        return Map(place)
    raise InputError(f"{what} must be a mapping such as {example}, not {kind_of(value)}", place_of(value, place))


def entries(source: Map) -> Iterator[tuple[Text, Any]]:
    """Each key as the text that was typed, with its value."""
    for key in source:
        spelling = source.key_spellings.get(key, getattr(key, "spelling", key))
        if spelling is None:
            raise InputError("YAML reads a name here as null; put it in quotes", source.place)
        yield Text(spelling, place_of(key, source.place)), source.as_typed(key)


def no_repeats(source: Map) -> Map:
    """YAML keeps only the later of two equal keys (and 7 equals 007), which here would drop someone's accounts."""
    for key, place in source.repeated:
        typed = source.key_spellings.get(key, getattr(key, "spelling", key))
        line = source.place_of_key(key).line
        raise InputError(f"{typed!r} is also on line {line}; merge the two, or quote them if they differ", place)
    return source


def only_keys(source: Map, known: Collection[str], where: str) -> None:
    for key, _ in entries(source):
        if key not in known:
            hint = did_you_mean(key.lower(), known) or f"; the keys are {', '.join(known)}"
            raise InputError(f"{where}: unknown key {key!r}{hint}", key.place)


def text(source: Map, key: str, where: str) -> Text:
    value = source.as_typed(key)
    place = place_of(value, source.place_of_key(key))
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{where}: {key} takes one value, not {kind_of(value)}; set it or remove it", place)
    return Text(value.strip(), place)


def texts(source: Map, key: str, where: str) -> list[Text]:
    """One value or a list of them, each as typed."""
    value = source.get(key)
    if not isinstance(value, Seq):
        return [] if value is None else [text(source, key, where)]
    found = []
    for index, item in enumerate(value):
        typed = value.spellings.get(index, getattr(item, "spelling", item))
        place = place_of(item, value.place)
        if not isinstance(typed, str) or not typed.strip():
            raise InputError(f"{where}: {key} is a list of names, but holds {kind_of(item)}", place)
        found.append(Text(typed.strip(), place))
    return found


def variables(value: object, what: str, place: Place) -> Map:
    found = mapping(value, what, "{name: value}", place)
    for key in found:
        if not isinstance(key, str):
            typed = found.key_spellings.get(key, getattr(key, "spelling", "null"))
            raise InputError(f"{typed} can't be a variable's name; rename it", place_of(key, found.place))
    return found


def checked_name(name: Text, kind: str) -> Text:
    """The name of a user, cluster or group, which must be usable in patterns and as a file's name."""
    clean = re.sub("[ \u00a0]+", " ", unicodedata.normalize("NFC", name).strip())
    if bad := NOT_IN_NAMES.search(clean):
        remedy = "use letters, digits, '_', '-' and '.', starting with a letter or digit"
        raise InputError(f"the {kind} name {clean[:60]!r} can't have {bad[0]!r} at that position; {remedy}", name.place)
    if not clean or clean in ("all", "ungrouped"):
        raise InputError(f"a {kind} can't be named {clean!r}; choose another name", name.place)
    return Text(clean, name.place)


def checked_login(login: str, place: Place) -> str:
    """Names from Active Directory may hold spaces."""
    if not all(word and not _NOT_IN_WORDS.search(word) for word in login.split(" ")):
        remedy = "write it on one line, with single plain spaces and no word that starts with '-'"
        raise InputError(f"{login[:60]!r} can't be a login: {remedy}", place)
    return login


def checked_word(word: str, kind: str, place: Place) -> str:
    """A host, which ssh must not take for an option or for several words."""
    if not word or _NOT_IN_WORDS.search(word):
        raise InputError(f"{word[:60]!r} can't be a {kind}: write one word that doesn't start with '-'", place)
    return word
