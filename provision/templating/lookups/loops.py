"""Lookups that only reshape their terms: the classic `with_*` loops."""

from __future__ import annotations

import itertools
import random
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from provision.templating.base_scope import BaseScope
from provision.templating.filters import lists
from provision.templating.filters.mappings import dict2items
from provision.templating.lookups.options import is_on, known_options, split_term

_SHORT_SEQUENCE = re.compile(r"(?:(\w+)-)?(\w+)(?:/(-?\w+))?(?::(.+))?")


def _flattened(terms: Iterable[Any]) -> list[Any]:
    return list(lists.flatten(terms, levels=1, skip_nulls=False))


def _columns(terms: list[Any]) -> list[Any]:
    if not terms:
        raise ValueError("give it at least one list")
    for term in (term for term in terms if not isinstance(term, Iterable)):
        raise ValueError(f"each term must be a list, not {term!r:.60}")
    return terms


def pairs(scope: BaseScope, terms: list[Any]) -> Iterator[Any]:
    for term in terms:
        if not isinstance(term, Mapping):
            raise ValueError(f"with_dict expects a dict, not {term!r:.60}")
        yield from dict2items(term)


def nested(scope: BaseScope, terms: list[Any]) -> list[Any]:
    return lists.at_most(map(_flattened, itertools.product(*_columns(terms))))


def cartesian(scope: BaseScope, terms: list[Any]) -> list[Any]:
    """Unlike in `nested`, text is one value and not its letters."""
    return nested(scope, [term if isinstance(term, list | tuple | Mapping) else [term] for term in terms])


def flattened(scope: BaseScope, terms: list[Any]) -> Iterator[Any]:
    for term in itertools.takewhile(lambda term: term not in ("None", "null"), terms):
        yield from flattened(scope, list(term)) if isinstance(term, list | tuple) else [term]


def together(scope: BaseScope, terms: list[Any]) -> Iterator[Any]:
    return map(_flattened, itertools.zip_longest(*_columns(terms)))


def subelements(scope: BaseScope, terms: list[Any], *, skip_missing: bool = False) -> Iterator[Any]:
    if len(terms) not in (2, 3) or not all(map(isinstance, terms, (list | Mapping, str, Mapping))):
        raise ValueError("give it a list, the name of a key, and perhaps {skip_missing: true}")
    items, flags = terms[0], dict(terms[2]) if len(terms) == 3 else {}
    flags = known_options(flags, ["skip_missing"], "subelements")
    if isinstance(items, Mapping):
        items = [] if items.get("skipped") is True else list(items.values())
    items = [item for item in items if not (isinstance(item, Mapping) and item.get("skipped") is True)]
    for item, element in lists.subelements(items, terms[1], is_on(flags.get("skip_missing", skip_missing))):
        yield _without(item, terms[1].split(".")), element


def _without(item: Mapping[str, Any], keys: list[str]) -> dict[str, Any]:
    if len(keys) > 1:
        return {**item, keys[0]: _without(item[keys[0]], keys[1:])}
    return {key: value for key, value in item.items() if key != keys[0]}


def sequence(
    scope: BaseScope,
    terms: list[Any],
    *,
    start: Any = 1,
    end: Any = None,
    count: Any = None,
    stride: Any = 1,
    format: str = "%d",
) -> Iterator[str]:
    defaults = {"start": start, "end": end, "count": count, "stride": stride, "format": format}
    for term in terms or ([] if end is None and count is None else [""]):
        short, options = split_term(term, defaults)
        if parts := _SHORT_SEQUENCE.fullmatch(short):
            given = zip(("start", "end", "stride", "format"), parts.groups(), strict=True)
            options.update({name: value for name, value in given if value is not None})
        elif short:
            raise ValueError(f"can't read {short!r}; write it as 'start=1 end=5 stride=2 format=node%02d'")
        numbers = lists.at_most(_numbers(options))
        try:
            yield from [options["format"] % number for number in numbers]
        except (TypeError, ValueError):
            raise ValueError(f"the format {options['format']!r} must hold one number, as node%02d does") from None


def _numbers(options: Mapping[str, Any]) -> range:
    if (options["end"] is None) == (options["count"] is None):
        raise ValueError("give it either end or count")
    start, stride = _integer(options, "start"), _integer(options, "stride")
    if not stride:
        return range(0)
    if options["end"] is None:
        if _integer(options, "count") < 0:
            raise ValueError("count can't be negative; to count backwards, make stride negative")
        return range(start, start + stride * _integer(options, "count"), stride)
    end = _integer(options, "end")
    if (end - start) * stride < 0:
        raise ValueError(f"a stride of {stride} never gets from {start} to {end}; change its sign")
    return range(start, end + (1 if stride > 0 else -1), stride)


def _integer(options: Mapping[str, Any], name: str) -> int:
    text = str(options[name])
    try:
        return int(text, 16 if text.lower().startswith("0x") else 10)
    except ValueError:
        raise ValueError(f"{name} must be a whole number, not {text!r}") from None


PROVIDES = {
    "cartesian": cartesian,
    "flattened": flattened,
    "dict": pairs,
    "indexed_items": lambda scope, terms: enumerate(_flattened(terms)),
    "items": lambda scope, terms: _flattened(terms),
    "list": lambda scope, terms: terms,
    "nested": nested,
    "random_choice": lambda scope, terms: [random.choice(terms)] if terms else [],
    "sequence": sequence,
    "subelements": subelements,
    "together": together,
}
