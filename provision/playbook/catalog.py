"""Finds a module's class by name. The files are the list: there is no registry to maintain."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from provision.agent.module import Module, Spec
from provision.errors import InputError, Place
from provision.playbook.model import Context
from provision.source.files import shown
from provision.source.python_files import import_file

_PACKAGES = ("provision.playbook.actions", "provision.agent.modules")
_COLLECTIONS = ("ansible.builtin.", "ansible.legacy.", "ansible.posix.", "community.general.", "provision.")


def short_name(name: str) -> str:
    return next((name.removeprefix(prefix) for prefix in _COLLECTIONS if name.startswith(prefix)), str(name))


@functools.cache
def _files() -> dict[str, str]:
    return {
        file.removesuffix(".py"): f"{package}.{file.removesuffix('.py')}"
        for package in _PACKAGES
        for file in os.listdir(importlib.import_module(package).__path__[0])
        if file.endswith(".py") and not file.startswith("_")
    }


def module_names() -> list[str]:
    return sorted(_files())


def _classes_of(python_module: ModuleType) -> list[type[Spec]]:
    classes = [value for value in vars(python_module).values() if isinstance(value, type) and issubclass(value, Spec)]
    return [value for value in classes if value.__module__ == python_module.__name__]


@functools.cache
def find_module(name: str) -> type[Spec] | None:
    """One of ours."""
    return _classes_of(importlib.import_module(_files()[name]))[0] if name in _files() else None


def team_module(name: str, folders: Iterable[Path]) -> type[Spec] | None:
    files = (folder / "modules" / f"{name}.py" for folder in folders if name.isidentifier())
    file = next((file for file in files if file.is_file()), None)
    if file is None:
        return None
    classes = _classes_of(import_file(file))
    if len(classes) != 1 or not issubclass(classes[0], Module):
        raise InputError(
            "a module's file defines exactly one subclass of Module; see docs/developers/extending.md",
            Place(shown(file)),
        )
    return classes[0]


def module_for(name: str, context: Context) -> type[Spec] | None:
    """By its name as written: a team's own, in `modules/` of a role or beside the playbook; ours; a bridged one."""
    short, folders = short_name(name), [*(role.path for role in context.roles), context.playbook_dir]
    if found := team_module(short, folders) or find_module(short):
        return found
    try:
        return _bridged(name, context)
    except InputError:
        return None


def _bridged(name: str, context: Context) -> type[Spec] | None:
    from provision.playbook.bridge.locate import locate
    from provision.playbook.bridge.spec import spec_for

    foreign = locate(name, context)
    return (find_module(short_name(foreign.name)) or spec_for(foreign)) if foreign else None


def why_missing(name: str, context: Context) -> str:
    """The message for a name that `module_for` does not find."""
    from provision.playbook.bridge.hints import unknown_module

    try:
        _bridged(name, context)
    except InputError as error:
        return f"can't run the module '{name}': {error}"
    return unknown_module(name, module_names(), context)


def module_defaults(name: str, context: Context) -> Any:
    """The innermost that apply to a module, if any."""
    found = [part[key] for part in context.module_defaults for key in part if _takes_defaults(key, name, context)]
    return found[-1] if found else None


def _takes_defaults(key: str, name: str, context: Context) -> bool:
    if short_name(key) == short_name(name):
        return True
    bridged = bridged_name(module_for(name, context))
    if bridged and str(key).startswith("group/"):
        from provision.playbook.bridge.action_groups import members_of

        return bridged in members_of(key.removeprefix("group/"))
    return bool(bridged) and bridged == bridged_name(module_for(str(key), context))


def bridged_name(spec: type[Spec] | None) -> str | None:
    """What runs in place of a module of ours, such as `community.general.npm` or `library/probe.sh`."""
    return getattr(spec, "bridged", None)
