"""Variables by a computed name, the controller's environment, and the inventory's targets."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from provision.source.patterns import Selector
from provision.source.project import current_project
from provision.templating.base_scope import BaseScope, to_plain_data
from provision.templating.filters.lists import flatten
from provision.templating.filters.text import compiled
from provision.templating.lookups.options import check_choice
from provision.templating.undefined import Undefined


def _names(terms: list[Any]) -> list[str]:
    for term in terms:
        if not isinstance(term, str):
            raise TypeError(f"it takes names, not {repr(term)[:60]}")
    return terms


def env(scope: BaseScope, terms: list[Any], *, default: Any = "") -> list[Any]:
    scope.note_outside_read()
    return [os.environ.get("".join(name.split()[:1]), default) for name in _names(terms)]


def variables(scope: BaseScope, terms: list[Any], *, default: Any = None) -> Iterator[Any]:
    for name in _names(terms):
        yield scope[name] if name in scope else Undefined(name=name) if default is None else default


def varnames(scope: BaseScope, terms: list[Any]) -> list[str]:
    scope.flush()
    return [str(name) for pattern in map(compiled, _names(terms)) for name in scope if pattern.search(name)]


def inventory_hostnames(scope: BaseScope, terms: list[Any]) -> list[str]:
    groups = {"all": [], **to_plain_data(scope.get("groups", {}))}
    selector = Selector(dict.fromkeys(groups["all"]), groups, {})
    pattern = ",".join(map(str, flatten(terms)))
    return selector.select(pattern, None, strict=False) if pattern else []


def config(scope: BaseScope, terms: list[Any], *, on_missing: str = "error") -> Iterator[Any]:
    check_choice("on_missing", on_missing, ("error", "warn", "skip"))
    settings = current_project().settings
    for name in _names(terms):
        if name in settings:
            yield settings[name]
        elif on_missing == "error":
            raise ValueError(f"{name} is not a setting that provision reads; those are {', '.join(settings)}")


PROVIDES = {
    "config": config,
    "env": env,
    "inventory_hostnames": inventory_hostnames,
    "varnames": varnames,
    "vars": variables,
}
