"""One entry under `users:`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provision.errors import InputError
from provision.inventory import validation
from provision.source.values import Map, Text, kind_of

KEYS = {
    "accounts": "The login on each cluster, or a list of clusters where it is the user's name.",
    "groups": "The user's groups.",
    "vars": "The user's variables, which override a cluster's.",
    "left": "The user has left the team: `status` asks nothing of them, and they can't join.",
}


@dataclass(frozen=True)
class UserEntry:
    name: Text
    source: Path
    accounts: dict[str, str]  # the login on each cluster
    groups: list[Text]
    variables: Mapping[str, Any] = field(default_factory=dict)


def read_user(name: Text, body: object, path: Path, clusters: Collection[str]) -> UserEntry:
    where = f"user {name!r}"
    entry = validation.mapping(body, where, "{accounts: [alpha]}", name.place)
    validation.only_keys(entry, KEYS, where)
    if entry.get("accounts") is None:
        raise InputError(f"{where} has no accounts; add `accounts: [CLUSTER]` or `{{CLUSTER: LOGIN}}`", name.place)
    if isinstance(entry["accounts"], Map):
        written = list(validation.entries(validation.no_repeats(entry["accounts"])))
    else:
        written = [(cluster, None) for cluster in validation.texts(entry, "accounts", where)]
    accounts: dict[str, str] = {}
    for cluster, login in written:
        cluster = validation.checked_name(cluster, "cluster")
        if cluster not in clusters:
            hint = validation.cluster_hint(cluster, clusters)
            raise InputError(f"{where}: unknown cluster {cluster!r}{hint}", cluster.place)
        if not isinstance(login, str | None):
            raise InputError(f"{where}: give one login for {cluster!r}, not {kind_of(login)}", cluster.place)
        templated = login is not None and "{{" in login
        word = str(name if login is None else login)
        accounts[str(cluster)] = login if login and templated else validation.checked_login(word, cluster.place)
    groups = [validation.checked_name(group, "group") for group in validation.texts(entry, "groups", where)]
    variables = validation.variables(entry.get("vars"), f"{where}: vars", entry.place_of_key("vars"))
    if not isinstance(entry.get("left", False), bool):
        raise InputError(f"{where}: left is true or false, with no quotes", entry.place_of_key("left"))
    left = {"provision_left": True} if entry.get("left") else {}
    return UserEntry(name, path, accounts, groups, {**variables, **left})
