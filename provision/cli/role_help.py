"""A role's help, read from its argument spec and its defaults."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from provision.cli.terminal import Line
from provision.playbook.argument_specs import EntryPoint, Option
from provision.playbook.argument_types import FORMATS, TYPES
from provision.playbook.model import Variables
from provision.playbook.project_files import is_shipped
from provision.playbook.roles import read_meta, role_name_in, role_variables
from provision.source.files import shown
from provision.source.vault import VaultText

_WIDTH = 79


def role_summary(role: Path) -> str:
    entries = read_meta(role).entry_points
    entry = entries.get("main") or next(iter(entries.values()), None)
    return entry.short_description if entry else ""


def role_lines(role: Path) -> Iterator[Line]:
    yield [(role.name, "bold"), ("  a shipped role" if is_shipped(role) else f"  the role in {shown(role)}", "dim")]
    entries, defaults = read_meta(role).entry_points, role_variables(role, "defaults")
    for entry in entries.values():
        yield from _entry_point(entry, defaults)
    if not entries:
        yield ["It has no meta/argument_specs.yml." + " These are its defaults." * bool(defaults)]
        for name, value in defaults.items():
            yield ["  ", (str(name), "bold cyan"), "  ", (_as_yaml(value), "dim")]


def _entry_point(entry: EntryPoint, defaults: Variables) -> Iterator[Line]:
    if entry.name != "main":
        yield from ([], [(f"tasks_from: {entry.name}", "bold")])
    paragraphs = [entry.short_description, *entry.description]
    if needed := [str(role_name_in(written)) for written in entry.needs]:
        paragraphs.append(f"It runs {' and '.join(needed)} first, unless the play already has.")
    if related := [*needed, *entry.uses]:
        paragraphs.append(f"For more variables, see `provision doc` of {', '.join(related)}.")
    yield from ([line] for paragraph in paragraphs for line in textwrap.wrap(paragraph, _WIDTH))
    if entry.options:
        yield []
    for option in entry.options.values():
        yield from _option(option, defaults.get(option.name, option.default), "  ")


def _option(option: Option, default: Any, indent: str) -> Iterator[Line]:
    facts = [_takes(option), *["required"] * (option.required is True)]
    facts += [f"also {', '.join(option.aliases)}"] if option.aliases else []
    text = textwrap.wrap(option.description, _WIDTH - len(indent) - 4)
    if default not in (None, "", [], {}):
        written = "(hidden)" if option.no_log else _as_yaml(default)
        if len(written) <= 30:
            facts.append(f"default {written}")
        else:
            text += textwrap.wrap(f"Default: {written}", _WIDTH - len(indent) - 4, break_on_hyphens=False)
    yield [indent, (option.name, "bold cyan"), "  ", ("; ".join(facts), "dim")]
    yield from ([indent + "    ", line] for line in text)
    for inner in (option.options or {}).values():
        yield from _option(inner, inner.default, indent + "    ")


def _takes(option: Option) -> str:
    def label(kind: str) -> str:
        if isinstance(option.choices, list | dict):
            return ", ".join(map(str, option.choices))
        return FORMATS[option.format].label if option.format else TYPES[kind].label if kind in TYPES else kind

    if option.type != "list":
        return label(option.type)
    items = f" of {label(option.elements or 'raw')}" if option.elements or option.choices or option.format else ""
    return f"list{items}{', or one' * option.or_one}"


def _as_yaml(value: Any) -> str:
    if isinstance(value, VaultText):
        return "(vaulted)"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return re.sub(r"\s+", " ", value).strip() or '""' if isinstance(value, str) else json.dumps(value)
