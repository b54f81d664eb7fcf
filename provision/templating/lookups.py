"""Ansible's lookups: `lookup()`, `query()` and the `with_*` loops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from provision.errors import TemplateError
from provision.templating.scope import Scope

# Takes the scope, the terms and the keyword options. One that reads or runs anything calls scope.settle() first.
Lookup = Callable[[Scope, list[Any], dict[str, Any]], list[Any]]


def find_lookup(name: str) -> Lookup | None:
    if name == "items":
        return lambda scope, terms, options: [i for term in terms for i in (term if isinstance(term, list) else [term])]
    return None


def run_lookup(scope: Scope, name: str, /, *terms: Any, wantlist: bool = False, **options: Any) -> Any:
    """`with_NAME: TERMS` calls this with wantlist, and with terms that may hold undefined values."""
    lookup = find_lookup(name)
    if lookup is None:
        raise TemplateError(f"unknown lookup '{name}'")
    values = lookup(scope, list(terms), options)
    return values if wantlist else ",".join(map(str, values))
