"""The native form: clusters and users, each defined once, in one file or spread over several."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from provision.errors import InputError
from provision.inventory import validation
from provision.inventory.ansible_yaml import GROUP_KEYS
from provision.inventory.builder import InventoryBuilder
from provision.inventory.clusters import ClusterEntry, read_cluster
from provision.inventory.model import Layer
from provision.inventory.users import UserEntry, read_user
from provision.source.files import shown
from provision.source.values import Map, Text
from provision.source.yaml_reader import SourceWarning

_KEYS = ("clusters", "users")


def is_native(document: Map) -> bool:
    """An Ansible inventory may have a group named `users`, but then it holds hosts, vars or children."""
    bodies = [document[key] for key in _KEYS if document.get(key)]
    return any(not isinstance(body, Map) or not body.keys() <= set(GROUP_KEYS) for body in bodies)


def read_native(documents: Sequence[tuple[Path, Map]], builder: InventoryBuilder) -> None:
    names = _Names(builder)
    clusters: dict[str, ClusterEntry] = {}
    for path, document in documents:
        validation.only_keys(validation.no_repeats(document), _KEYS, "inventory")
        listed = validation.mapping(document.get("clusters"), "clusters", "{alpha: {login: HOST}}", document.place)
        for name, body in validation.entries(validation.no_repeats(listed)):
            name = names.claim(validation.checked_name(name, "cluster"), "cluster")
            entry = clusters[str(name)] = read_cluster(name, body, path)
            builder.clusters[str(name)] = entry.cluster
            builder.set_group_variables(name, entry.variables, f"{name.place.file} [{name}]", name.place)
    for entry in clusters.values():
        for machine in entry.machines:
            if machine not in clusters:
                names.claimed.setdefault(machine, ("machine", Text(machine, entry.name.place)))
    for path, document in documents:
        for user in _users(document, path, clusters):
            names.claim(user.name, "user")
            for group in user.groups:
                names.claim(group, "group")
            _add_user(user, clusters, builder)


class _Names:
    """A pattern may name a user, cluster, group or machine, so they share one set of names."""

    def __init__(self, builder: InventoryBuilder) -> None:
        self.builder = builder
        self.claimed: dict[str, tuple[str, Text]] = {}
        self._spellings: dict[tuple[str, str], Text] = {}

    def claim(self, name: Text, kind: str) -> Text:
        if name in self.claimed:
            first_kind, first = self.claimed[name]
            if kind != first_kind:
                message = f"{name!r} can't be a {kind}: it is a {first_kind} ({first.place}); rename one"
                raise InputError(message, name.place)
            if kind != "group":
                raise InputError(f"the {kind} {name!r} is already defined ({first.place}); merge the two", name.place)
        elif (first := self._spellings.setdefault((kind, name.casefold()), name)) != name:
            message = f"{name.place}: {name!r} and {first!r} ({first.place}) are two {kind}s, as case matters"
            warnings.warn(SourceWarning(f"{message}; if they are the same, spell them the same"), stacklevel=1)
        self.claimed.setdefault(name, (kind, name))
        self.builder.group(name, name.place).defined = True
        return name


def _users(document: Map, path: Path, clusters: Collection[str]) -> Iterator[UserEntry]:
    users = document.get("users")
    if isinstance(users, str):
        from provision.inventory.roster import read_roster

        yield from read_roster(_roster_path(validation.text(document, "users", "inventory"), path), path, clusters)
        return
    # A user may be called `roster`, but then has a mapping.
    if isinstance(users, Map) and isinstance(users.get("roster"), str):
        from provision.inventory.roster_export import read_export

        yield from read_export(users, _roster_path(validation.text(users, "roster", "users"), path), path, clusters)
        return
    listed = validation.mapping(users, "users", "{new_user: {accounts: [alpha]}} or a CSV file's name", document.place)
    for name, body in validation.entries(validation.no_repeats(listed)):
        yield read_user(validation.checked_name(name, "user"), body, path, clusters)


def _roster_path(written: Text, inventory: Path) -> Path:
    roster = inventory.parent / Path(written).expanduser()
    if not roster.is_file():
        raise InputError(f"there is no roster {shown(roster)}; give its path from this file's folder", written.place)
    return roster


def _add_user(user: UserEntry, clusters: dict[str, ClusterEntry], builder: InventoryBuilder) -> None:
    name, place = str(user.name), user.name.place
    origin = f"{place.file} [{name}]"
    builder.set_group_variables(name, {"provision_user": name, **user.variables}, origin, place)
    for cluster, login in user.accounts.items():
        entry = clusters[cluster]
        for home in entry.machines or [cluster]:
            target = f"{name}@{home}"
            host = builder.add_host(target, name, user.source, place)
            if host.cluster:
                message = f"{target} would be on both {host.cluster!r} and {cluster!r}; list {home!r} in only one"
                raise InputError(message, entry.name.place)
            for group in (cluster, *user.groups):
                builder.add_host(target, group, user.source, place)
            host.user, host.cluster, host.source = name, cluster, user.source
            host.machine = home if entry.machines else None
            address = entry.logins[0] if entry.logins else home
            host.layers.insert(0, Layer(origin, {"ansible_user": login, "ansible_host": address}))
