"""Executable inventories, which print JSON for `--list` and `--host NAME`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from provision.errors import InputError, Place
from provision.inventory.builder import InventoryBuilder
from provision.inventory.model import Layer
from provision.inventory.validation import checked_word
from provision.source.files import shown
from provision.source.programs import output_of
from provision.source.values import as_written, kind_of, number

MAX_SECONDS = 300


def read_script(path: Path, builder: InventoryBuilder) -> None:
    place = Place(shown(path))
    listing = _run(path, "--list")
    known = _object(listing.pop("_meta", {}), "_meta", place).get("hostvars")
    hosts: dict[str, None] = {}
    for name, body in listing.items():
        if isinstance(body, list):
            body = {"hosts": body}
        elif _object(body, name, place) and not body.keys() & {"hosts", "vars", "children"}:
            body = {"hosts": [name], "vars": body}
        builder.group(name, place).defined = True
        for host in _names(body.get("hosts", []), f"{name}.hosts", place):
            builder.add_host(checked_word(host, "host", place), name, path, place)
            hosts[host] = None
        values = _object(body.get("vars", {}), f"{name}.vars", place)
        builder.set_group_variables(name, values, f"{place} [{name}]", place)
        for child in _names(body.get("children", []), f"{name}.children", place):
            builder.add_child(name, child, place)
            builder.groups[child].defined = True
    for host in hosts:
        found = _run(path, "--host", host) if known is None else _object(known, "_meta.hostvars", place).get(host, {})
        if _object(found, f"_meta.hostvars.{host}", place):
            builder.hosts[host].layers.append(Layer(place.file, found))


def _object(value: Any, what: str, place: Place) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"in the script's output, {what} must be a JSON object, not {kind_of(value)}", place)
    return value


def _names(value: Any, what: str, place: Place) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise InputError(f"in the script's output, {what} must be a list of names", place)
    return [str(name) for name in value]


def _run(path: Path, *arguments: str) -> dict[str, Any]:
    place, asked = Place(shown(path)), " ".join(arguments)
    output = output_of([os.path.abspath(path), *arguments], f"the script, given {asked},", place, seconds=MAX_SECONDS)
    if not output.strip() and arguments[0] == "--host":
        return {}
    try:
        answer = as_written(json.loads(output, parse_int=lambda typed: number(int(typed), typed, place)), place)
    except (ValueError, RecursionError):
        start = output[:80].decode(errors="replace")
        raise InputError(f"the script must print only JSON for {asked}, but printed {start!r}", place) from None
    return _object(answer, f"the answer to {asked}", place)
