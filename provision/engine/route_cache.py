"""Keeps a target's route from task to task, for as long as all that it was worked out from stays the same."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from provision.engine.options import Options
from provision.engine.routes import TargetRoute, route_of
from provision.engine.variables import AssignedVariables
from provision.inventory.model import Target
from provision.playbook.model import Variables
from provision.templating.markers import templates_in
from provision.templating.scope import Scope


class _NamesAsked(Mapping[str, Any]):
    """An empty layer that notes what is looked for in it."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        self.names.add(str(name))
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class _Known(NamedTuple):
    route: TargetRoute
    target: Target
    keywords: Variables
    names: set[str]  # the variables that were looked for
    variables: Variables  # those of them that were set


class RouteCache:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._last: _Known | None = None

    def route(
        self, target: Target, layers: Sequence[Variables], search_path: Sequence[Path], keywords: Variables
    ) -> TargetRoute:
        last = self._last
        is_alike = last and last.target == target and _are_identical(last.keywords, keywords)
        if last and is_alike and _are_identical(last.variables, _written(last.names, layers)):
            return last.route
        asked = _NamesAsked()
        # Without its surroundings, a scope leaves $VAR alone: we can't ask a login shell how to log in.
        route = route_of(target, Scope([asked, *layers], search_path), keywords, self._options)
        variables = _written(asked.names, layers)
        may_differ = templates_in([variables, dict(keywords)])  # as with a lookup
        self._last = None if may_differ else _Known(route, target, keywords, asked.names, variables)
        return route


def _written(names: set[str], layers: Sequence[Variables]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for layer in layers:
        if isinstance(layer, dict):
            for name in layer.keys() & names:
                found.setdefault(name, layer[name])
        elif isinstance(layer, AssignedVariables):
            found.update(layer.among(names - found.keys()))
        else:
            found.update({name: layer[name] for name in names if name not in found and name in layer})
    return found


def _are_identical(old: Variables, new: Variables) -> bool:
    """Not merely equal, as the logins 007 and 7 are."""
    return old.keys() == new.keys() and all(new[name] is value for name, value in old.items())
