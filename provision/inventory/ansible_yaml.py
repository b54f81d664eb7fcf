"""Ansible's YAML (and JSON) inventories: groups with hosts, vars and children."""

from __future__ import annotations

from pathlib import Path

from provision.agent.failure import did_you_mean
from provision.errors import InputError
from provision.inventory import validation
from provision.inventory.builder import InventoryBuilder
from provision.source.values import Map, Text

GROUP_KEYS = ("hosts", "vars", "children")


def read_groups(document: Map, path: Path, builder: InventoryBuilder) -> None:
    if isinstance(document.get("plugin"), str):
        remedy = "save its output with `ansible-inventory -i FILE --list --yaml`, or use an inventory script"
        raise InputError(f"inventory plugins are not supported; {remedy}", document.place_of_key("plugin"))
    for name, body in validation.entries(document):
        hint = did_you_mean(name.lower(), ["clusters", "users"])
        if hint and body and not (isinstance(body, Map) and body.keys() & set(GROUP_KEYS)):
            raise InputError(f"unknown key {name!r}{hint}", name.place)
        _group(name, body, path, builder)


def _group(name: Text, body: object, path: Path, builder: InventoryBuilder) -> None:
    where = f"group {name!r}"
    builder.group(name, name.place).defined = True
    group = validation.mapping(body, where, "{hosts: {web1: }}", name.place)
    validation.only_keys(group, GROUP_KEYS, where)
    for key, value in validation.entries(group):
        if key == "vars":
            values = validation.variables(value, f"{where}: vars", key.place)
            builder.set_group_variables(name, values, f"{name.place.file} [{name}]", key.place)
            continue
        if isinstance(value, str):
            if " " in value:
                raise InputError(f"{where}: {key} are the keys of a mapping; put ':' after each", key.place)
            members = [(Text(value, key.place), None)]
        else:
            members = list(
                validation.entries(validation.mapping(value, f"{where}: {key}", "{first: , second: }", key.place))
            )
        for member, inside in members:
            if key == "hosts":
                values = validation.variables(inside, f"the variables of {member!r}", member.place)
                builder.add_hosts(member, name, values, path, member.place)
            else:
                _group(member, inside, path, builder)
                builder.add_child(name, member, member.place)
