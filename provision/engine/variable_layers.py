"""Layers of variables whose values are worked out when they are read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from provision.engine.routes import TargetRoute
from provision.inventory.model import Target
from provision.playbook.model import Variables
from provision.source.project import current_project

_CONNECTION_NAMES = frozenset(
    {f"ansible_{ssh}{name}" for ssh in ("", "ssh_") for name in ("host", "user", "port", "timeout", "private_key_file")}
    | {"ansible_connection", "ansible_python_interpreter"}
)


class ConnectionVariables(Mapping[str, Any]):
    """`ansible_host` and the like as they are in effect, where nothing sets them. As in Ansible, `vars` omits them."""

    def __init__(self, locate: Callable[[], tuple[Target, TargetRoute]], is_delegated: bool) -> None:
        self._locate, self._is_delegated = locate, is_delegated

    @cached_property
    def _values(self) -> dict[str, Any]:
        target, route = self._locate()
        endpoint = route.endpoint
        both: dict[str, Any] = {"host": endpoint.hosts[0], "user": endpoint.user, "port": endpoint.port}
        both.update(timeout=endpoint.connect_timeout or 10, private_key_file=endpoint.identity)
        is_own_localhost = target.is_implicit and not self._is_delegated
        both.update({"host": "127.0.0.1"} if is_own_localhost else {})
        values = {f"ansible_{ssh}{name}": value for name, value in both.items() for ssh in ("", "ssh_")}
        values["ansible_connection"] = "local" if endpoint.connection == "local" else "ssh"
        values["ansible_python_interpreter"] = sys.executable if is_own_localhost else None
        return {name: value for name, value in values.items() if value is not None}

    def __contains__(self, name: object) -> bool:
        return name in _CONNECTION_NAMES and name in self._values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class _MergedLayers(Mapping[str, Any]):
    def __init__(self, layers: Sequence[Variables]) -> None:
        self._layers = layers

    def __contains__(self, name: object) -> bool:
        return any(name in layer for layer in self._layers)

    def __getitem__(self, name: str) -> Any:
        setting = ({name: layer[name]} for layer in reversed(self._layers) if name in layer)
        return current_project().run_settings.combined(setting)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for layer in reversed(self._layers) for name in layer))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def under_hash_behaviour(layers: list[Variables]) -> list[Variables]:
    """Highest precedence first."""
    return [_MergedLayers(layers)] if current_project().run_settings.merges_mappings else layers
