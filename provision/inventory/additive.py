"""The variables whose entries add up over a target's cluster, groups and user, where any other would be replaced."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from provision.errors import InputError
from provision.source.values import kind_of

ADDITIVE = frozenset({"extra_shell_exports", "extra_shell_aliases", "extra_home_links"})


def added_up(weakest_first: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """The same layers, in which each of these variables also has the entries of the layers before."""
    totals: dict[str, dict[Any, Any]] = {}
    for values in weakest_first:
        sums = {}
        for name in () if ADDITIVE.isdisjoint(values) else (key for key in values if key in ADDITIVE):
            if not isinstance(values[name], dict | None):
                message = f"{name} adds entries, so write it as {{name: value}}, not {kind_of(values[name])}"
                raise InputError(f"{message}; each value may be a template", getattr(name, "place", None))
            sums[name] = totals[name] = {**totals.get(name, {}), **(values[name] or {})}
        # A layer that gains nothing stays the one object that its targets share, so a release stores it once.
        yield values if all(values[name] == total for name, total in sums.items()) else {**values, **sums}
