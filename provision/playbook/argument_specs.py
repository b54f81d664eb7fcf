"""Reads what a role declares in `meta/argument_specs.yml`: Ansible's keys, and ours under `provision:`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from provision.agent.failure import did_you_mean
from provision.errors import InputError, Place
from provision.playbook.argument_types import FORMATS
from provision.playbook.keywords import as_list
from provision.source.values import kind_of, place_of

_RELATIONS = ("mutually_exclusive", "required_together", "required_one_of", "required_if", "required_by")
_OPTION_RULES = ("format", "pattern", "expected", "keys", "values", "or_one", "empty", "other_keys", "when")
_VARIABLE_RULES = (*_OPTION_RULES, "requires", "excludes")
_ENTRY_RULES = ("native", "needs", "uses")
_TYPE_KEYS = ("type", "elements", "choices", "required", "options")


@dataclass(frozen=True, eq=False)
class Option:
    """One variable, or one key of a mapping. `required`, `default` and `choices` may be templates."""

    name: str
    description: str = ""
    type: str = "str"
    elements: str | None = None
    required: Any = False
    default: Any = None
    choices: Any = None
    aliases: tuple[str, ...] = ()
    no_log: bool = False
    options: Mapping[str, Option] | None = None
    apply_defaults: bool = False
    relations: Mapping[str, Any] = field(default_factory=dict)  # between its `options`
    # Ours:
    format: str | None = None
    pattern: re.Pattern[str] | None = None
    expected: str | None = None  # what to say in place of the type or the pattern
    keys: Option | None = None
    values: Option | None = None
    or_one: bool = False  # a single item stands for a list of one
    empty: bool = True
    other_keys: bool = False  # a mapping may have more than its `options`
    requires: tuple[str, ...] = ()  # variables that must be set when this one is
    excludes: tuple[str, ...] = ()
    when: Any = None


@dataclass(frozen=True, eq=False)
class EntryPoint:
    """What one file of a role's tasks takes."""

    place: Place
    name: str = ""
    short_description: str = ""
    description: tuple[str, ...] = ()
    options: Mapping[str, Option] = field(default_factory=dict)
    is_native: bool = False  # checked in our way and not in Ansible's: see docs/reference/roles.md
    needs: tuple[Any, ...] = ()  # roles to run first, unless the play already has them
    uses: tuple[str, ...] = ()  # roles whose defaults and variables it reads


def read_entry_points(written: Any, place: Place) -> dict[str, EntryPoint]:
    """`written` is the value of `argument_specs`."""
    entries = {}
    for name, body in _mapping(written, "argument_specs", place).items():
        at = place_of(name, place)
        if not (entry := _mapping(body, f"the entry point {name}", at)):
            continue
        rules = _mapping(entry.get("provision"), "provision", at, _ENTRY_RULES)
        entries[str(name)] = EntryPoint(
            at,
            str(name),
            str(entry.get("short_description") or ""),
            tuple(map(str, as_list(entry.get("description")))),
            read_options(entry.get("options"), at),
            bool(rules.get("native")),
            as_list(rules.get("needs")),
            tuple(map(str, as_list(rules.get("uses")))),
        )
    return entries


def read_options(written: Any, place: Place) -> dict[str, Option]:
    options = {}
    for name, body in _mapping(written, "options", place).items():
        at = place_of(name, place)
        option = _mapping(body, f"the option {name}", at)
        rules = _mapping(option.get("provision"), "provision", at, _VARIABLE_RULES)
        options[str(name)] = _option(name, option, rules, at)
    return options


def _option(name: str, written: Mapping[str, Any], rules: Mapping[str, Any], place: Place) -> Option:
    option = Option(
        name=str(name),
        description=" ".join(map(str, as_list(written.get("description")))),
        type=str(written.get("type") or "str"),
        elements=str(written["elements"]) if written.get("elements") else None,
        required=written.get("required", False),
        default=written.get("default"),
        choices=written.get("choices"),
        aliases=tuple(map(str, as_list(written.get("aliases")))),
        no_log=bool(written.get("no_log")),
        options=None if written.get("options") is None else read_options(written["options"], place),
        apply_defaults=bool(written.get("apply_defaults")),
        relations={key: written[key] for key in _RELATIONS if written.get(key)},
    )
    if not rules:
        return option
    if (named := rules.get("format")) is not None and str(named) not in FORMATS:
        hint = did_you_mean(named, FORMATS) or f"; the formats are {', '.join(FORMATS)}"
        raise InputError(f"there is no format '{named}'{hint}", place_of(named, place))
    return replace(
        option,
        format=named,
        pattern=_pattern(rules.get("pattern"), place),
        expected=rules.get("expected"),
        keys=_part(rules, "keys", place),
        values=_part(rules, "values", place),
        or_one=bool(rules.get("or_one")),
        empty=rules.get("empty") is not False,
        other_keys=bool(rules.get("other_keys")),
        requires=tuple(map(str, as_list(rules.get("requires")))),
        excludes=tuple(map(str, as_list(rules.get("excludes")))),
        when=rules.get("when"),
    )


def _part(rules: Mapping[str, Any], key: str, place: Place) -> Option | None:
    """The rule for each key or value of a mapping. Ansible never reads it, so its keys and ours stand together."""
    written = _mapping(rules.get(key), key, place, (*_TYPE_KEYS, *_OPTION_RULES))
    return _option(key, written, written, place) if written else None


def _pattern(written: Any, place: Place) -> re.Pattern[str] | None:
    try:
        return None if written is None else re.compile(str(written))
    except re.error as error:
        raise InputError(f"pattern: not a valid regular expression: {error}", place_of(written, place)) from None


def _mapping(value: Any, what: str, place: Place, known: Collection[str] = ()) -> Mapping[Any, Any]:
    if not isinstance(value, dict | None):
        raise InputError(f"{what} must be a mapping of `name: value`, not {kind_of(value)}", place_of(value, place))
    for key in value if value and known else ():
        if key not in known:
            hint = did_you_mean(key, known) or f"; the keys are {', '.join(known)}"
            raise InputError(f"{what}: unknown key '{key}'{hint}", place_of(key, place))
    return value or {}
