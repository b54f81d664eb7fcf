"""Ansible's lookups: `lookup()`, `query()` and the `with_*` loops.

Each takes the scope, the terms and its options as keywords, and gives its values. One that reads or runs
anything calls scope.flush() first.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from provision.agent.failure import did_you_mean, explain
from provision.errors import InputError, TemplateError, UndefinedVariable
from provision.source.files import shown
from provision.source.project import current_project
from provision.source.yaml_reader import SourceWarning
from provision.templating.base_scope import BaseScope
from provision.templating.catalog import Catalog
from provision.templating.lookups.options import check_options, known_options
from provision.templating.undefined import error_text

LOOKUPS = Catalog(
    __name__,
    commands="lines pipe",
    files="file fileglob filetree first_found template unvault",
    loops="cartesian dict flattened indexed_items items list nested random_choice sequence subelements together",
    password="password",
    random_text="random_string",
    tables="csvfile ini",
    variables="config env inventory_hostnames varnames vars",
    web="url",
)
find_lookup = LOOKUPS.find
_CHECK_THEIR_OPTIONS = ("csvfile", "ini", "password", "random_string", "sequence", "url")


def why_no_lookup(name: str) -> str:
    """The message for a name that `find_lookup` does not find."""
    reason = "lookup plug-ins need Ansible's own templating, so provision runs none"
    if file := _project_file(name):
        return f"the lookup '{name}' is not supported: it is {shown(file)}, and {reason}; make it a filter"
    if name.count(".") > 1 and not name.startswith(("ansible.builtin.", "ansible.legacy.")):
        return f"the lookup '{name}' is not supported: it is a collection's, and {reason}; use a filter or a task"
    known = f"; those of collections are not supported, and ours are {', '.join(sorted(LOOKUPS.modules))}"
    return f"unknown lookup '{name}'{did_you_mean(name.rpartition('.')[2], LOOKUPS.modules) or known}"


def _project_file(name: str) -> Path | None:
    folders = current_project().plugin_search_path("lookup_plugins")
    return next(
        filter(os.path.isfile, (folder / f"{name.removeprefix('ansible.legacy.')}.py" for folder in folders)), None
    )


def run_lookup(scope: BaseScope, name: str, /, *terms: Any, wantlist: bool = False, **options: Any) -> Any:
    """`with_NAME: TERMS` calls this with wantlist, and with terms that may hold undefined values."""
    if not isinstance(name, str):
        raise TemplateError(f"a lookup's first argument is its name, not {name!r:.60}")
    lookup = find_lookup(name)
    if lookup is None:
        raise TemplateError(why_no_lookup(name))
    if file := _project_file(name):
        warnings.warn(SourceWarning(f"{shown(file)} is not run; our own lookup '{name}' is used"), stacklevel=1)
    options.pop("allow_unsafe", None)  # what a lookup gives is always data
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
        if name.rpartition(".")[2] in _CHECK_THEIR_OPTIONS:
            check_options(options, lookup.__kwdefaults__ or {})
        options = known_options(options, lookup.__kwdefaults__ or {}, name)
        return list(lookup(scope, list(terms), **options))
    except TemplateError:
        raise
    except jinja2.UndefinedError as error:
        raise UndefinedVariable(str(error)) from None
    except OSError as error:
        raise TemplateError(f"lookup '{name}': {explain(error)}") from None
    except (InputError, ValueError, TypeError, LookupError) as error:
        raise TemplateError(f"lookup '{name}': {error_text(error)}") from None
