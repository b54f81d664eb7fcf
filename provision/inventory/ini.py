"""Ansible's INI inventories."""

from __future__ import annotations

import ast
import re
import shlex
import warnings
from pathlib import Path
from typing import Any

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.inventory.builder import InventoryBuilder
from provision.source.files import shown
from provision.source.values import Text, number

_SECTION = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(?:[#;].*)?")
_CHILD = re.compile(r"([^:\]\s]+)\s*(?:[#;].*)?")
_MAY_BE_LITERAL = re.compile(r"""[-+.\d\[({'"]|[bBrRuU]{1,2}['"]|True|False|None""")
_MAX_LINE = 100_000


def read_ini(text: str, path: Path, builder: InventoryBuilder) -> dict[str, Place]:
    """Add the file to `builder`. Returns the groups that it refers to, which some source must define."""
    file, group, kind = shown(path), "ungrouped", "hosts"
    referred: dict[str, Place] = {}
    for line_number, written in enumerate(text.split("\n"), 1):
        line = written.strip()
        place = Place(file, line_number, len(written) - len(written.lstrip()) + 1)
        if not line or line[0] in "#;":
            continue
        if len(line) > _MAX_LINE:
            raise InputError(f"longer than the limit of {_MAX_LINE:,} characters; move it to a variables file", place)
        if section := _SECTION.fullmatch(line):
            group, kind = section[1], section[2] or "hosts"
            if kind not in ("hosts", "vars", "children"):
                hint = did_you_mean(kind, ["vars", "children"])
                raise InputError(f"a section is [{group}], [{group}:vars] or [{group}:children]{hint}", place)
            builder.group(group, place).defined |= kind != "vars"
            referred.setdefault(group, place)
        elif line.startswith("[") and (line.endswith("]") or "]" not in line):
            raise InputError(f"can't read the section {line[:60]!r}; write [name], with no spaces", place)
        elif kind == "hosts":
            name, values = _host_line(line, place)
            builder.add_hosts(name, group, values, path, place)
        elif kind == "vars":
            key, equals, value = line.partition("=")
            if not equals or not key.strip():
                raise InputError(f"expected name=value in [{group}:vars], not {line[:60]!r}", place)
            builder.set_group_variables(group, {key.strip(): _value(value.strip(), place)}, f"{file} [{group}]", place)
        elif child := _CHILD.fullmatch(line):
            builder.add_child(group, child[1], place)
            referred.setdefault(child[1], place)
        else:
            raise InputError(f"expected one group's name in [{group}:children], not {line[:60]!r}", place)
    return referred


def _host_line(line: str, place: Place) -> tuple[str, dict[str, Any]]:
    try:
        words = shlex.split(line, comments=True) if re.search(r"""['"\\#]""", line) else line.split()
    except ValueError:
        raise InputError("a quote or backslash on this line is not closed; close or remove it", place) from None
    if "=" in words[0]:
        raise InputError("expected a host before the variables; a group's go under [GROUP:vars]", place)
    values, offset = {}, 0
    for word in words[1:]:
        key, equals, value = word.partition("=")
        offset = max(offset, line.find(key + equals, offset + 1))
        at = place._replace(column=place.column + offset)
        if not equals or not key:
            remedy = "write one host a line, no spaces around '=', and quotes around a value with spaces"
            raise InputError(f"expected name=value after the host, not {word[:60]!r}; {remedy}", at)
        values[key] = _value(value, at)
    return words[0], values


def _value(typed: str, place: Place) -> Any:
    """A Python literal if it reads as one, else text."""
    if _MAY_BE_LITERAL.match(typed):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                value = ast.literal_eval(typed)
            return _written(value, place, typed.partition("#")[0].strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            pass
    return Text(typed, place)


def _written(value: Any, place: Place, spelling: str | None = None) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return number(value, spelling or str(value), place)
    if isinstance(value, str | bytes):
        return Text(value if isinstance(value, str) else value.decode(), place)
    if isinstance(value, dict):
        return {key: _written(item, place) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_written(item, place) for item in value]
    raise ValueError("no such type in a playbook")
