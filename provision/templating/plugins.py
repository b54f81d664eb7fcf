"""Finds the filters and tests that are not ours: the project's own, collections', and Ansible's."""

from __future__ import annotations

import glob
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from provision.errors import InputError
from provision.source.files import shown
from provision.source.project import current_project
from provision.source.yaml_reader import SourceWarning

_KINDS = ("filter", "test")


def load_plugins_beside(folder: Path) -> None:
    _note_configured_folders()
    if folder not in current_project().plugin_parents:
        current_project().plugin_parents.append(folder)
        for file in sorted(folder.glob("vars_plugins/[!_]*.py")):
            message = f"{shown(file)}: vars plug-ins are not run; put its variables in group_vars or host_vars"
            warnings.warn(SourceWarning(message), stacklevel=1)
    for kind in _KINDS:
        load_plugins(kind, folder / f"{kind}_plugins")


def load_plugins(kind: str, folder: Path) -> None:
    """Notes a folder's files, which outrank those noted earlier. None is read until a filter or test is used."""
    project = current_project()
    if folder / kind in project.plugin_folders:
        return
    project.plugin_folders.add(folder / kind)
    for name in sorted(glob.glob("[!_]*.py", root_dir=folder)):
        from provision.templating.plugin_file import PluginFile

        project.plugins[kind][str(folder / name)] = PluginFile(kind, folder / name)


def _note_configured_folders() -> None:
    for kind in _KINDS:
        for folder in current_project().paths[f"{kind}_plugins"]:
            load_plugins(kind, folder)


def project_plugin(kind: str, name: str) -> Callable[..., Any] | None:
    """Raises InputError if the file that has this name is broken."""
    project = current_project()
    if not project.plugin_folders:  # a command without a playbook
        _note_configured_folders()
    if name.startswith("ansible.builtin."):
        return None
    files = list(project.plugins[kind].values())  # another target may be including a role
    return next(filter(None, (file(name.removeprefix("ansible.legacy.")) for file in reversed(files))), None)


def broken_plugins(kind: str) -> list[InputError]:
    """Of the files that have been run."""
    return [error for file in current_project().plugins[kind].values() if (error := getattr(file, "error", None))]


def ansible_plugin(kind: str, name: str) -> Callable[..., Any] | None:
    """Raises InputError with what to install."""
    from provision.templating.bridge.client import from_ansible

    return from_ansible(kind, name)
