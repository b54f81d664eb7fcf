"""Lists. The set operations keep their input's order, so a second run writes the same file."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random, SystemRandom
from typing import Any

import jinja2
from jinja2.filters import ignore_case, make_attrgetter

MAX_ITEMS = 1_000_000


class _AnySet:
    """A set that also takes lists and mappings."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._hashed: set[Any] = set()
        self._others: list[Any] = []
        for item in items:
            self.add(item)

    def __contains__(self, item: object) -> bool:
        try:
            return item in self._hashed
        except TypeError:
            return item in self._others

    def add(self, item: Any) -> None:
        try:
            self._hashed.add(item)
        except TypeError:
            self._others.append(item)


def _distinct(items: Iterable[Any], key: Callable[[Any], Any] = lambda item: item) -> Iterator[Any]:
    seen = _AnySet()
    for item in items:
        if key(item) not in seen:
            seen.add(key(item))
            yield item


@jinja2.pass_environment
def unique(
    environment: jinja2.Environment, items: Iterable[Any], case_sensitive: bool = False, attribute: str | None = None
) -> Iterator[Any]:
    return _distinct(items, make_attrgetter(environment, attribute, None if case_sensitive else ignore_case))


def union(first: Iterable[Any], second: Iterable[Any]) -> Iterator[Any]:
    return _distinct([*first, *second])


def intersect(first: Iterable[Any], second: Iterable[Any]) -> Iterator[Any]:
    others = _AnySet(second)
    return _distinct(item for item in first if item in others)


def difference(first: Iterable[Any], second: Iterable[Any]) -> Iterator[Any]:
    others = _AnySet(second)
    return _distinct(item for item in first if item not in others)


def symmetric_difference(first: Iterable[Any], second: Iterable[Any]) -> list[Any]:
    return [*difference(first, second), *difference(second, first)]


def flatten(items: Iterable[Any], levels: int | None = None, skip_nulls: bool = True) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list | tuple | range) and (levels is None or int(levels) > 0):
            yield from flatten(item, None if levels is None else int(levels) - 1, skip_nulls)
        elif isinstance(item, jinja2.Undefined) or not (skip_nulls and item in (None, "None", "null")):
            yield item


@jinja2.pass_environment
def extract(environment: jinja2.Environment, key: Any, container: Any, morekeys: Any = None) -> Any:
    more = morekeys if isinstance(morekeys, list) else [] if morekeys is None else [morekeys]
    for step in (key, *more):
        container = environment.getitem(container, step)
    return container


def not_text(items: Any, name: str) -> Any:
    """Empty text would pass for an empty list."""
    if isinstance(items, str):
        raise TypeError(f"{name} needs a list, not {items!r:.60}")
    return items


def subelements(items: Any, subelements: str | list[str], skip_missing: bool = False) -> Iterator[tuple[Any, Any]]:
    keys = subelements.split(".") if isinstance(subelements, str) else subelements
    for item in items.values() if isinstance(items, Mapping) else not_text(items, "subelements"):
        inner = item
        for key in keys:
            if not isinstance(inner, Mapping):
                raise TypeError(f"subelements looks for {key!r} in a mapping, not in {inner!r}")
            if key not in inner:
                if not skip_missing:
                    raise ValueError(f"subelements: an item has no {key!r}; add it, or set skip_missing")
                inner = []
                break
            inner = inner[key]
        if not isinstance(inner, list):
            raise TypeError(f"subelements: {'.'.join(keys)!r} must be a list, not {inner!r}")
        yield from ((item, element) for element in inner)


def random_source(seed: Any) -> Random:
    return SystemRandom() if seed is None else Random(seed)


def random(end: Any, start: int | None = None, step: int | None = None, seed: Any = None) -> Any:
    if isinstance(end, int):
        return random_source(seed).randrange(start or 0, end, step or 1)
    if start or step:
        raise ValueError("random takes start and step only with a number")
    if not end:
        raise ValueError("random has nothing to choose from")
    return random_source(seed).choice(end)


def shuffle(items: Any, seed: Any = None) -> Any:
    if not isinstance(items, Iterable):
        return items
    shuffled = list(items)
    random_source(seed).shuffle(shuffled)
    return shuffled


def at_most(items: Iterable[Any]) -> list[Any]:
    found = list(itertools.islice(items, MAX_ITEMS + 1))
    if len(found) > MAX_ITEMS:
        raise ValueError(f"this makes more than the limit of {MAX_ITEMS:,} items")
    return found


def _bounded(function: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    return lambda *arguments, **options: at_most(function(*arguments, **options))


PROVIDES = {
    "combinations": _bounded(itertools.combinations),
    "difference": difference,
    "extract": extract,
    "flatten": flatten,
    "intersect": intersect,
    "permutations": _bounded(itertools.permutations),
    "product": _bounded(itertools.product),
    "random": random,
    "shuffle": shuffle,
    "subelements": subelements,
    "symmetric_difference": symmetric_difference,
    "union": union,
    "unique": unique,
    "zip": _bounded(zip),
    "zip_longest": _bounded(itertools.zip_longest),
}
