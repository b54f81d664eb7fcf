"""Finds a module's class by name. The files are the list: there is no registry to keep in step."""

from __future__ import annotations

import functools
import importlib
import os

from provision.agent.module import Spec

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


@functools.cache
def find_module(name: str) -> type[Spec] | None:
    if name not in _files():
        return None
    python_module = importlib.import_module(_files()[name])
    [spec] = [
        value
        for value in vars(python_module).values()
        if isinstance(value, type) and issubclass(value, Spec) and value.__module__ == python_module.__name__
    ]
    return spec
