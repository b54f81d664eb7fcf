"""Finds the user's Ansible collections, and the file that a name in one stands for."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from provision.errors import InputError, Place
from provision.source.ansible_install import HOW_TO_INSTALL, find_ansible
from provision.source.files import read_text, shown
from provision.source.project import current_project

BUILTIN = "ansible.builtin"
PACKAGE = "ansible_collections"

_QUALIFIED = re.compile(r"(\w+\.\w+)\.([\w.-]+)", re.ASCII)
_MAX_REDIRECTS = 20


class Collection(NamedTuple):
    name: str  # such as community.general
    path: Path

    def plugin_folder(self, kind: str) -> Path:
        """`kind` is modules, module_utils, action, filter, test or lookup."""
        is_at_top = self.name == BUILTIN and kind.startswith("module")
        return self.path / kind if is_at_top else self.path / "plugins" / kind

    @property
    def runtime(self) -> Mapping[str, Any]:
        """Its redirects and action groups."""
        name = "config/ansible_builtin_runtime.yml" if self.name == BUILTIN else "meta/runtime.yml"
        return _read_runtime(self.path / name)

    def routing(self, kind: str, name: str) -> Mapping[str, Any]:
        return ((self.runtime.get("plugin_routing") or {}).get(kind) or {}).get(name) or {}


class PluginName(NamedTuple):
    collection: Collection
    name: str

    def __str__(self) -> str:
        return f"{self.collection.name}.{self.name}"


class MissingPlugin(InputError):
    """A name leads to a collection that is not installed, or to something that was removed from one."""


@functools.cache
def _read_runtime(path: Path) -> Mapping[str, Any]:
    # Ansible's own has 9,000 lines, and no message needs a place in it.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        found = yaml.load(read_text(path), loader) if path.is_file() else None
    except yaml.YAMLError as error:
        raise InputError(f"this is not YAML; install the collection again ({error})", Place(shown(path))) from None
    return found if isinstance(found, dict) else {}


def split_name(name: str) -> tuple[str | None, str]:
    """The collection, if the name has one, and the rest."""
    match = _QUALIFIED.fullmatch(name)
    return (match[1], match[2]) if match else (None, str(name))


def collection_of(folder: Path) -> str | None:
    """The name of the collection that a role's or a playbook's folder is in."""
    found = re.search(rf"/{PACKAGE}/(\w+)/(\w+)/(roles/|playbooks\b)", os.path.abspath(folder))
    return f"{found[1]}.{found[2]}" if found else None


def collection_roots() -> Iterator[Path]:
    """The `ansible_collections` folders, in Ansible's order. Ansible itself is looked for only when they run out."""
    project = current_project()
    for folder in [*(parent / "collections" for parent in project.plugin_parents), *project.paths["collections_path"]]:
        yield folder if folder.name == PACKAGE else folder / PACKAGE
    if project.scans_python_path and (ansible := find_ansible()):
        yield from (folder / PACKAGE for folder in ansible.python_path)


def find_collection(name: str) -> Collection | None:
    if name == BUILTIN:
        ansible = find_ansible()
        return Collection(name, ansible.package) if ansible else None
    path = next(filter(os.path.isdir, (root.joinpath(*name.split(".")) for root in collection_roots())), None)
    return Collection(name, path.absolute()) if path else None


def require_collection(name: str) -> Collection:
    if collection := find_collection(name):
        return collection
    if name == BUILTIN:
        raise MissingPlugin(f"it needs Ansible: {HOW_TO_INSTALL}")
    remedy = f"run `ansible-galaxy collection install {name}`" if find_ansible() else HOW_TO_INSTALL
    raise MissingPlugin(f"the collection {name} is not installed; {remedy}")


def follow_redirects(kind: str, qualified: str) -> PluginName:
    """Where a fully qualified name ends up. Ansible's old short names are redirects of ansible.builtin."""
    for _ in range(_MAX_REDIRECTS):
        owner, name = split_name(qualified)
        collection = require_collection(owner or BUILTIN)
        if collection.name == BUILTIN and (collection.plugin_folder(kind) / f"{name}.py").is_file():
            return PluginName(collection, name)  # without reading the long list
        routing = collection.routing(kind, name)
        if removal := routing.get("tombstone"):
            raise MissingPlugin(f"it was removed from {collection.name}. {removal.get('warning_text', '')}".strip())
        if not routing.get("redirect"):
            return PluginName(collection, name)
        qualified = str(routing["redirect"])
    raise MissingPlugin(f"the redirects of {qualified} go round in a circle")
