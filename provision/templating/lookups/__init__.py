"""Ansible's lookups: `lookup()`, `query()` and the `with_*` loops.

Each takes the scope, the terms and its options as keywords, and gives its values. One that reads or runs
anything calls scope.flush() first.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jinja2

from provision.agent.failure import did_you_mean, explain
from provision.errors import InputError, TemplateError, UndefinedVariable
from provision.source.yaml_reader import SourceWarning
from provision.templating.base_scope import BaseScope
from provision.templating.catalog import Catalog
from provision.templating.environment import error_text
from provision.templating.lookups.options import check_options

LOOKUPS = Catalog(
    __name__,
    commands="lines pipe",
    files="file fileglob filetree first_found template unvault",
    loops="dict indexed_items items list nested random_choice sequence subelements together",
    password="password",
    tables="csvfile ini",
    variables="config env inventory_hostnames varnames vars",
    web="url",
)
find_lookup = LOOKUPS.find


def run_lookup(scope: BaseScope, name: str, /, *terms: Any, wantlist: bool = False, **options: Any) -> Any:
    """`with_NAME: TERMS` calls this with wantlist, and with terms that may hold undefined values."""
    lookup = find_lookup(name)
    if lookup is None:
        hint = did_you_mean(name.rpartition(".")[2], LOOKUPS.modules) or f"; there are {', '.join(LOOKUPS.modules)}"
        raise TemplateError(f"unknown lookup '{name}'{hint}")
    errors = options.pop("errors", "strict")
    if errors not in ("strict", "warn", "ignore"):
        raise TemplateError(f"lookup '{name}': errors is strict, warn or ignore, not {errors!r}")
    undefined = [term for term in terms if isinstance(term, jinja2.Undefined)]
    if undefined and not name.endswith("first_found"):
        return undefined[0]
    try:
        values = _values(lookup, name, scope, terms, options)
    except TemplateError as error:
        if errors == "strict":
            raise
        if errors == "warn":
            warnings.warn(SourceWarning(str(error)), stacklevel=1)
        return [] if wantlist else None
    if wantlist or not values:
        return values
    if len(values) == 1:
        return values[0]
    return ",".join(values) if all(isinstance(value, str) for value in values) else values


def _values(
    lookup: Callable[..., Any], name: str, scope: BaseScope, terms: Sequence[Any], options: dict[str, Any]
) -> list[Any]:
    try:
        check_options(options, lookup.__kwdefaults__ or {})
        return list(lookup(scope, list(terms), **options))
    except TemplateError:
        raise
    except jinja2.UndefinedError as error:
        raise UndefinedVariable(str(error)) from None
    except OSError as error:
        raise TemplateError(f"lookup '{name}': {explain(error)}") from None
    except (InputError, ValueError, TypeError, LookupError) as error:
        raise TemplateError(f"lookup '{name}': {error_text(error)}") from None
