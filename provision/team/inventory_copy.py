"""One cluster's part of an inventory, as a release holds it: already read, but not rendered.

So members need none of its sources, such as rosters and scripts, and two releases can be compared person by person.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from provision.agent.fields import BOOL, TEXT
from provision.agent.team.manifest import Manifest, Member, Variable, VariableLayer
from provision.engine.routes import variable
from provision.errors import InputError, Place
from provision.inventory.model import Cluster, Inventory, Layer, Target
from provision.source.values import Decimal, Integer, Map, Text, number, place_of
from provision.templating.scope import Scope

_SYSTEM_PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python")


def cluster_of(inventory: Inventory, name: str) -> str:
    """Ansible's forms have no clusters. There, the accounts on one host are one."""
    return inventory.target(name).cluster or str(inventory.variables(name).get("ansible_host", name))


def login_of(inventory: Inventory, name: str) -> str:
    scope = Scope([{"inventory_hostname": name}, inventory.variables(name)])
    return str(variable(scope, TEXT, "ansible_user", "ansible_ssh_user", default=""))


def has_left(inventory: Inventory, name: str) -> bool:
    return bool(variable(Scope([inventory.variables(name)]), BOOL, "provision_left"))


def copy_of(inventory: Inventory, names: Sequence[str], playbook_dir: Path) -> tuple[list[Member], list[Layer]]:
    members, layers = [], dict[int, tuple[int, Layer]]()
    for name in names:
        target, login = inventory.target(name), login_of(inventory, name)
        if not login:
            raise InputError(f"{name} has no login, so nobody could join as it; set ansible_user, or leave it out")
        own = [layer for layer in inventory.layers(name, playbook_dir) if layer.values]
        indexes = [layers.setdefault(id(layer.values), (len(layers), layer))[0] for layer in own]
        about = (target.user or login, login, target.machine or "", has_left(inventory, name))
        members.append(Member(name, *about, list(map(str, target.group_names)), indexes))
    return members, [layer for _, layer in layers.values()]


def encoded(values: Mapping[str, Any], origin: str) -> dict[str, Variable]:
    places = {name: place_of(name, place_of(value, Place(origin))) for name, value in values.items()}
    return {str(name): Variable(_encode(values[name]), place.file, place.line) for name, place in places.items()}


def encoded_layer(layer: Layer) -> VariableLayer:
    return VariableLayer(layer.origin, encoded(layer.values, layer.origin))


def decoded(variables: Mapping[str, Variable]) -> dict[str, Any]:
    places = {name: Place(stored.file, stored.line) for name, stored in variables.items()}
    return {Text(name, place): _decode(variables[name].value, place) for name, place in places.items()}


def _encode(value: Any) -> Any:
    """Text that may be rendered is a JSON string. Every JSON object stands for something else."""
    if isinstance(value, str):
        return str(value) if isinstance(value, Text) else {"data": value}
    if isinstance(value, Integer | Decimal):
        return {"number": value, "spelling": value.spelling}
    if isinstance(value, Mapping):
        return {"pairs": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return value if value is None or isinstance(value, int | float) else {"data": str(value)}


def _decode(value: Any, place: Place) -> Any:
    match value:
        case str():
            return Text(value, place)
        case list():
            return [_decode(item, place) for item in value]
        case {"data": text}:
            return text
        case {"number": amount, "spelling": spelling}:
            return number(amount, spelling, place)
        case {"pairs": pairs}:
            mapping = Map(place)
            mapping.update((_decode(key, place), _decode(item, place)) for key, item in pairs)
            return mapping
    return value


def inventory_of(manifest: Manifest) -> Inventory:
    """Every target is local, and the agent runs on a Python that no teammate can change."""
    # conda's Python looks for certificates where it was installed, which an unpacked copy is not.
    python = next((path for path in _SYSTEM_PYTHONS if manifest.python.archive and Path(path).exists()), None)
    local = {"ansible_connection": "local", "provision_via": None, "ansible_python_interpreter": python}
    local |= {"schedule_status_dir": manifest.status_dir}
    layers = [Layer(layer.origin, decoded(layer.variables)) for layer in manifest.layers]
    targets, groups = {}, dict[str, list[str]](all=[], ungrouped=[])
    for member in manifest.members:
        inline = [*(layers[index] for index in member.layers), Layer(f"release {manifest.revision}", local)]
        about = (member.user, manifest.cluster, None, member.machine or None)
        targets[member.target] = Target(member.target, member.groups, *about, tiers=([],), inline=inline)
        for group in ("all", *member.groups):
            groups.setdefault(group, []).append(member.target)
    return Inventory(targets, groups, {manifest.cluster: Cluster(manifest.cluster, Path(manifest.folder))}, {}, [])
