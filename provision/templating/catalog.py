"""Finds a filter, test or lookup by name, and imports only the family that has it."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

_FROM_COLLECTIONS = {
    f"community.general.{name}" for name in ("cartesian", "filetree", "flattened", "json_query", "random_string")
}


class Catalog:
    """`families` gives, for each module of `package`, the names in its PROVIDES."""

    def __init__(self, package: str, **families: str) -> None:
        self.modules = {name: f"{package}.{family}" for family, names in families.items() for name in names.split()}

    def find(self, name: str) -> Callable[..., Any] | None:
        name = name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
        if name in _FROM_COLLECTIONS:
            name = name.rpartition(".")[2]
        if name not in self.modules:
            return None
        function: Callable[..., Any] = importlib.import_module(self.modules[name]).PROVIDES[name]
        return function
