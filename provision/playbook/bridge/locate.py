"""Finds the file of a module that we lack, where Ansible would look for it."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from provision.playbook.model import Context
from provision.playbook.roles import searched_collections
from provision.source.ansible_collections import (
    BUILTIN,
    PACKAGE,
    MissingPlugin,
    PluginName,
    find_collection,
    follow_redirects,
    split_name,
)
from provision.source.ansible_install import find_ansible
from provision.source.files import shown
from provision.source.project import current_project

LEGACY = "ansible.legacy"

# Their action plug-ins only choose a module or send a file, which the bridge does itself.
_ACTIONS_WE_REPLACE = (*(f"{BUILTIN}.{name}" for name in ("package", "service", "dnf", "yum")), "ansible.posix.patch")
_NOT_MODULES = (".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".yml", ".yaml", ".ps1", ".orig")


class ForeignModule(NamedTuple):
    name: str  # fully qualified, or the path of a file in a library
    file: Path | None  # None if there is only an action plug-in of that name
    python_name: str = ""

    @property
    def is_in_library(self) -> bool:
        return self.python_name.startswith(LEGACY)


def locate(name: str, context: Context) -> ForeignModule | None:
    """None if nothing has that name. Raises MissingPlugin if something has, and can't be run."""
    owner, short = split_name(name)
    if owner not in (None, LEGACY):
        return in_collection(name)
    for collection in filter(find_collection, searched_collections(context) if owner is None else ()):
        if found := in_collection(f"{collection}.{short}"):
            return found
    if action := next(_files_named(short, "action_plugins", context), None):
        raise MissingPlugin(_no_actions(shown(action)))
    if file := library_file(short, context):
        return ForeignModule(shown(file), file, f"{LEGACY}.{short}")
    return in_collection(f"{BUILTIN}.{short}") if short.isidentifier() and find_ansible() else None


def library_file(name: str, context: Context) -> Path | None:
    return next(_files_named(name, "library", context), None)


def library_names(context: Context) -> list[str]:
    return [name for folder, is_deep in _folders("library", context) for name in _index(folder, is_deep)]


def module_names_in(name: str) -> list[str]:
    collection = find_collection(name)
    return list(_index(collection.plugin_folder("modules"))) if collection else []


def in_collection(qualified: str) -> ForeignModule | None:
    plugin = follow_redirects("modules", qualified)
    folder, _, stem = plugin.name.replace(".", "/").rpartition("/")
    file = _index(plugin.collection.plugin_folder("modules") / folder).get(stem)
    if str(plugin) in _ACTIONS_WE_REPLACE:
        return ForeignModule(str(plugin), file, _python_name(plugin))
    has_action = stem in _index(plugin.collection.plugin_folder("action") / folder)
    if has_action or (plugin.collection.name != BUILTIN and _is_routed_to_action(plugin)):
        return ForeignModule(str(plugin), None)
    return ForeignModule(str(plugin), file, _python_name(plugin)) if file else None


def require_no_action(module: ForeignModule) -> None:
    if module.file is None and module.name not in _ACTIONS_WE_REPLACE:
        raise MissingPlugin(_no_actions(module.name))


def _no_actions(name: str) -> str:
    return f"{name} is an action plug-in, which only Ansible itself can run; use ansible-playbook for this play"


def _is_routed_to_action(plugin: PluginName) -> bool:
    routing = plugin.collection.routing
    return bool(routing("action", plugin.name).get("redirect") or routing("modules", plugin.name).get("action_plugin"))


def _python_name(plugin: PluginName) -> str:
    if plugin.collection.name == BUILTIN:
        return f"ansible.modules.{plugin.name}"
    return f"{PACKAGE}.{plugin.collection.name}.plugins.modules.{plugin.name}"


def _files_named(name: str, setting: str, context: Context) -> Iterator[Path]:
    indexes = (_index(folder, is_deep) for folder, is_deep in _folders(setting, context))
    return (index[name] for index in indexes if name in index)


def _folders(setting: str, context: Context) -> Iterator[tuple[Path, bool]]:
    """Each with whether its subfolders count, as they do only in a folder that ansible.cfg names."""
    project = current_project()
    for folder in dict.fromkeys(
        [*(role.path / setting for role in context.roles), *project.plugin_search_path(setting)]
    ):
        yield folder.absolute(), folder in project.paths[setting]


@functools.cache
def _index(folder: Path, is_deep: bool = False) -> dict[str, Path]:
    """A folder's modules by name. A `.py` file wins over others of that name."""
    found: dict[str, Path] = {}
    for parent, _, names in os.walk(folder):
        for name in sorted(names, key=lambda name: (not name.endswith(".py"), name)):
            if not name.startswith((".", "__")) and not name.endswith(("~", *_NOT_MODULES)):
                found.setdefault(os.path.splitext(name)[0], Path(parent, name))
        if not is_deep:
            break
    return found
