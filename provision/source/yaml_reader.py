"""YAML 1.1 as Ansible reads it, built from parser events so that places survive and sizes are bounded."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from provision.errors import InputError, Place
from provision.source.files import read_text, shown
from provision.source.values import Map, Seq, Text, number

MAX_DEPTH = 100
MAX_VALUES = 2_000_000

_STANDARD = "tag:yaml.org,2002:"
_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_UNQUOTED_TEMPLATE = re.compile(r"(?:^\s*-\s+|:\s+)(\{\{.*?)\s*$")


class SourceWarning(UserWarning):
    """Something that loads, but is probably not what its author meant."""


def load_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), shown(path))


def parse_yaml(text: str, file: str) -> Any:
    """The single document in `text`, or None if there is none."""
    if text.startswith("$ANSIBLE_VAULT;"):
        raise InputError("vault files are not supported; decrypt it with ansible-vault", Place(file, 1))
    try:
        return _Builder(text, file).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, file) from None
    except yaml.YAMLError as error:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", text)
        if control is None:
            raise InputError(f"not valid YAML: {error}", Place(file)) from None
        place = Place(file, text.count("\n", 0, control.start()) + 1)
        raise InputError(f"YAML can't hold the control character {control.group()!r}; remove it", place) from None


def _explain(error: yaml.MarkedYAMLError, text: str, file: str) -> InputError:
    mark = error.problem_mark
    if mark is None:
        return InputError(f"not valid YAML: {error.problem}", Place(file))
    lines = text.split("\n")
    line = lines[mark.line] if mark.line < len(lines) else ""
    place = Place(file, mark.line + 1, mark.column + 1)
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return InputError("YAML can't be indented with tabs; use spaces", place)
    if template := _UNQUOTED_TEMPLATE.search(line):
        return InputError(f'a value that starts with {{{{ needs quotes: "{template.group(1)}"', place)
    if error.context_mark and error.context and "quoted" in error.context:
        opened = Place(file, error.context_mark.line + 1, error.context_mark.column + 1)
        return InputError(f"not valid YAML: {error.problem} in this quoted text; check its quotes and \\", opened)
    remedy = "check the indentation, and quote values that hold ': ', '#', brackets or braces"
    return InputError(f"not valid YAML: {error.problem}; {remedy}", place)


class _Builder:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.events: Iterator[Any] = yaml.parse(text, Loader=_Parser)
        self.scalars: Any = yaml.SafeLoader("")
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self.value(next(self.events), 0)
                if found is not None and value is not None:
                    raise InputError("a second YAML document starts here; remove the '---'", self.place(event))
                found = found if value is None else value
        return found

    def place(self, event: Any) -> Place:
        return Place(self.file, event.start_mark.line + 1, event.start_mark.column + 1)

    def value(self, event: Any, depth: int) -> Any:
        place, before = self.place(event), self.count
        if depth > MAX_DEPTH:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH} levels", place)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"*{event.anchor} names no finished &{event.anchor}; quote it if it is text", place)
            value, size = self.anchors[event.anchor]
            self.count += size
            if self.count > MAX_VALUES:
                raise InputError(f"aliases expand to more than the limit of {MAX_VALUES:,} values", place)
            return value
        self.count += 1
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, place)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self.sequence(place, depth + 1) if is_list else self.mapping(place, depth + 1)
            if event.tag == "!unsafe":
                value = _never_rendered(value)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.count - before)
        return value

    def scalar(self, event: Any, place: Place) -> Any:
        text, tag = event.value, event.tag
        if tag == "!unsafe":
            return text
        if tag in (None, "!"):
            tag = self.scalars.resolve(yaml.ScalarNode, text, event.implicit)
        kind = tag.removeprefix(_STANDARD)
        # Base-60 numbers are dropped: 20:00:00 is a time.
        if kind in ("str", "timestamp", "value", "merge") or (kind in ("int", "float") and ":" in text):
            return Text(text, place)
        if kind not in ("null", "bool", "int", "float"):
            raise InputError(f"the YAML tag {tag} is not supported; quote the value if it is text", place)
        try:
            value = getattr(self.scalars, f"construct_yaml_{kind}")(yaml.ScalarNode(tag, text))
        except (ValueError, KeyError, IndexError):
            raise InputError(f"can't read {text[:40]!r} as {kind}; quote it if it is text", place) from None
        return number(value, text, place) if kind in ("int", "float") else value

    def sequence(self, place: Place, depth: int) -> Seq:
        items = Seq(place)
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.value(event, depth))
            if isinstance(items[-1], bool) and isinstance(event, yaml.ScalarEvent):
                items.spellings[len(items) - 1] = event.value
        return items

    def mapping(self, place: Place, depth: int) -> Map:
        items, lines, merged = Map(place), dict[Any, int](), list[Any]()
        while not isinstance(key_event := next(self.events), yaml.MappingEndEvent):
            key, key_place = self.value(key_event, depth), self.place(key_event)
            if isinstance(key, dict | list):
                raise InputError('a value that starts with {{ needs quotes: "{{ ... }}"', place)
            value = self.value(event := next(self.events), depth)
            if key == "<<" and not getattr(key_event, "style", None):
                merged.extend(value if isinstance(value, list) else [value])
                continue
            if key in lines:
                message = f"{key_place}: {key!r} is also set on line {lines[key]}; the later one wins, so remove one"
                warnings.warn(SourceWarning(message), stacklevel=1)
            items[key], lines[key] = value, key_place.line
            if isinstance(key, bool) and isinstance(key_event, yaml.ScalarEvent):
                items.key_spellings[key] = key_event.value
            if isinstance(value, bool) and isinstance(event, yaml.ScalarEvent):
                items.spellings[key] = event.value
        return _merge(items, merged)


def _merge(items: Map, merged: list[Any]) -> Map:
    if not merged:
        return items
    result = Map(items.place)
    for source in [*reversed(merged), items]:
        if not isinstance(source, Map):
            raise InputError("'<<' takes a mapping or a list of mappings", items.place)
        result.update(source)
        result.spellings = {key: text for key, text in result.spellings.items() if key not in source}
        result.spellings.update(source.spellings)
        result.key_spellings.update(source.key_spellings)
    return result


def _never_rendered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _never_rendered(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_never_rendered(item) for item in value]
    return str(value) if isinstance(value, Text) else value
