"""YAML 1.1 as Ansible reads it, built from parser events so that places survive and sizes are bounded."""

from __future__ import annotations

import base64
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from provision.errors import InputError, Place
from provision.source.files import read_text, shown
from provision.source.values import Map, Seq, Text, number, to_text
from provision.source.vault import VaultText

MAX_DEPTH = 100
MAX_VALUES = 2_000_000

_STANDARD = "tag:yaml.org,2002:"
_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_UNQUOTED_TEMPLATE = re.compile(r"(?:^\s*-\s+|:\s+)(\{\{.*?)\s*$")
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_MISPLACED_NO_BREAK = re.compile(r"(?:-|\w+:)?\xa0")
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_NO_BREAK = "this line has a no-break space, probably copied from a web page; replace it with a normal space"


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int
    spelling: str | None


class SourceWarning(UserWarning):
    """Something that loads, but is probably not what its author meant."""


def load_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), shown(path))


def parse_yaml(text: str, file: str) -> Any:
    """The single document in `text`, or None if there is none."""
    if file.endswith(".json"):
        # JSON spells a character beyond U+FFFF as two escapes, and YAML as one.
        text = _SURROGATE_PAIR.sub(_one_escape, text)
    try:
        return _Builder(text, file).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, file) from None
    except yaml.YAMLError as error:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", text)
        if control is None:
            raise InputError(f"not valid YAML: {error}", Place(file)) from None
        place = Place(file, text.count("\n", 0, control.start()) + 1)
        raise InputError(f"YAML does not allow the control character {control.group()!r}; remove it", place) from None


def _one_escape(found: re.Match[str]) -> str:
    return "\\U{:08x}".format(ord(json.loads(f'"{found[1]}"'))) if found[1] else found[0]


def _needs_quotes(line: str, place: Place) -> InputError:
    template = _UNQUOTED_TEMPLATE.search(line)
    value = template[1] if template else "{{ ... }}"
    return InputError(f'a value that starts with {{{{ needs quotes: "{value}"', place)


def _explain(error: yaml.MarkedYAMLError, text: str, file: str) -> InputError:
    mark = error.problem_mark
    if mark is None:
        return InputError(f"not valid YAML: {error.problem}", Place(file))
    lines = text.split("\n")
    line = lines[mark.line] if mark.line < len(lines) else ""
    place = Place(file, mark.line + 1, mark.column + 1)
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return InputError("YAML can't be indented with tabs; use spaces", place)
    for nearby in (error.context_mark or mark, mark):
        if _MISPLACED_NO_BREAK.match("".join(lines[nearby.line : nearby.line + 1]).lstrip(" ")):
            return InputError(_NO_BREAK, Place(file, nearby.line + 1, nearby.column + 1))
    if line.startswith("```"):
        return InputError("this ``` line is Markdown, not YAML; remove it", place)
    if "nesting depth" in (error.problem or ""):
        return InputError(_TOO_DEEP, place)
    if _UNQUOTED_TEMPLATE.search(line):
        return _needs_quotes(line, place)
    if error.context_mark and error.context and "quoted" in error.context:
        opened = Place(file, error.context_mark.line + 1, error.context_mark.column + 1)
        return InputError(f"not valid YAML: {error.problem} in this quoted text; check its quotes and \\", opened)
    remedy = "check the indentation, and quote values that hold ': ', '#', brackets or braces"
    return InputError(f"not valid YAML: {error.problem}; {remedy}", place)


class _Builder:
    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self.file = file
        self.events: Iterator[Any] = yaml.parse(text, Loader=_Parser)
        self.scalars: Any = yaml.SafeLoader("")
        self.anchors: dict[str, _Anchored] = {}
        self.count = 0
        self.deepest = 0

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
            raise InputError(_TOO_DEEP, place)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"*{event.anchor} has no complete anchor before it; quote it if it is text", place)
            value, size, height, _ = self.anchors[event.anchor]
            self.count, self.deepest = self.count + size, max(self.deepest, depth + height)
            if self.deepest > MAX_DEPTH:
                raise InputError(_TOO_DEEP, place)
            if self.count > MAX_VALUES:
                raise InputError(f"aliases expand to more than the limit of {MAX_VALUES:,} values", place)
            return value
        self.count += 1
        deepest_before, self.deepest = self.deepest, depth
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, place)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self.sequence(place, depth + 1) if is_list else self.mapping(place, depth + 1)
            if event.tag == "!unsafe":
                value = _never_rendered(value)
            elif event.tag == _STANDARD + "set" and not is_list:
                value = list(value)
            elif event.tag in (_STANDARD + "omap", _STANDARD + "pairs") and is_list:
                value = _pairs(list(value), place)
            elif event.tag not in (None, "!", _STANDARD + ("seq" if is_list else "map")):
                raise InputError(f"the YAML tag {event.tag} is not supported; remove it", place)
        if event.anchor:
            spelling = getattr(event, "value", None)
            self.anchors[event.anchor] = _Anchored(value, self.count - before, self.deepest - depth, spelling)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def spelling(self, event: Any) -> str:
        return str(self.anchors[event.anchor or ""].spelling if isinstance(event, yaml.AliasEvent) else event.value)

    def scalar(self, event: Any, place: Place) -> Any:
        text, tag = event.value, event.tag
        if tag == "!unsafe":
            return text
        if tag in ("!vault", "!vault-encrypted"):
            return VaultText(text.strip(), place)
        if "\u00a0" in text and not event.style and _MISPLACED_NO_BREAK.match(text):
            raise InputError(_NO_BREAK, place)
        if tag in (None, "!"):
            tag = self.scalars.resolve(yaml.ScalarNode, text, event.implicit)
        kind = tag.removeprefix(_STANDARD)
        if kind == "binary":
            return _binary(text, place)
        # Base-60 numbers are dropped: 20:00:00 is a time.
        if kind in ("str", "python/unicode", "timestamp", "value", "merge") or (
            kind in ("int", "float") and ":" in text
        ):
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
            if isinstance(items[-1], bool):
                items.spellings[len(items) - 1] = self.spelling(event)
        return items

    def mapping(self, place: Place, depth: int) -> Map:
        items, lines, merged = Map(place), dict[Any, int](), list[Any]()
        while not isinstance(key_event := next(self.events), yaml.MappingEndEvent):
            key, key_place = self.value(key_event, depth), self.place(key_event)
            if isinstance(key, dict | list):
                raise _needs_quotes(self.text.splitlines()[place.line - 1], place)
            value = self.value(event := next(self.events), depth)
            if key == "<<" and not getattr(key_event, "style", None):
                merged.extend(value if isinstance(value, list) else [value])
                continue
            if key in lines:
                message = f"{key_place}: {key!r} is also set on line {lines[key]}; the later one wins, so remove one"
                warnings.warn(SourceWarning(message), stacklevel=1)
                items.repeated.append((key, key_place))
                items.spellings.pop(key, None)
            items[key], lines[key] = value, key_place.line
            if isinstance(key, bool):
                items.key_spellings[key] = self.spelling(key_event)
            if isinstance(value, bool):
                items.spellings[key] = self.spelling(event)
        return _merge(items, merged)


def _binary(text: str, place: Place) -> str:
    """Text that is no template, and that becomes the same bytes when it is written or encoded."""
    try:
        return to_text(base64.b64decode(text))
    except ValueError as error:
        raise InputError(f"!!binary takes base64, and this is not ({error})", place) from None


def _pairs(items: list[Any], place: Place) -> list[Any]:
    if not all(isinstance(item, dict) and len(item) == 1 for item in items):
        raise InputError("each item of an !!omap or of !!pairs is one `key: value`", place)
    return [list(pair) for item in items for pair in item.items()]


def _merge(items: Map, merged: list[Any]) -> Map:
    if not merged:
        return items
    result = Map(items.place)
    result.repeated = items.repeated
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
