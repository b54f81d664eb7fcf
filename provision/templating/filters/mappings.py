"""Merging mappings, and turning them into lists and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from provision.templating.filters.lists import flatten, not_text

_Merge = Callable[[list[Any], list[Any]], list[Any]]
_LIST_MERGES: dict[str, _Merge] = {
    "replace": lambda old, new: new,
    "keep": lambda old, new: old,
    "append": lambda old, new: old + new,
    "prepend": lambda old, new: new + old,
    "append_rp": lambda old, new: [item for item in old if item not in new] + new,
    "prepend_rp": lambda old, new: new + [item for item in old if item not in new],
}


def _mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} needs a mapping, not {repr(value)[:60]}")
    return value


def combine(*terms: Any, recursive: bool = False, list_merge: str = "replace") -> dict[Any, Any]:
    if list_merge not in _LIST_MERGES:
        raise ValueError(f"list_merge is one of {', '.join(_LIST_MERGES)}, not {list_merge!r}")
    merged: dict[Any, Any] = {}
    for term in flatten(terms, levels=1):
        merged = _merge(merged, _mapping(term, "combine"), recursive, _LIST_MERGES[list_merge])
    return merged


def _merge(old: Mapping[Any, Any], new: Mapping[Any, Any], recursive: bool, merge_lists: _Merge) -> dict[Any, Any]:
    merged = dict(old)
    # As in Ansible, merging a mapping with its equal doesn't double the lists in it.
    if merge_lists in (_LIST_MERGES["append"], _LIST_MERGES["prepend"]) and old == new:
        return merged
    for key, value in new.items():
        before = merged.get(key)
        if recursive and isinstance(before, Mapping) and isinstance(value, Mapping):
            value = _merge(before, value, recursive, merge_lists)
        elif isinstance(before, list) and isinstance(value, list):
            value = merge_lists(before, value)
        merged[key] = value
    return merged


def dict2items(mapping: Any, key_name: str = "key", value_name: str = "value") -> list[dict[str, Any]]:
    return [{key_name: key, value_name: value} for key, value in _mapping(mapping, "dict2items").items()]


def _member(item: Any, key: str, name: str) -> Any:
    if key not in _mapping(item, f"each item of {name}"):
        raise ValueError(f"{name}: an item has no {key!r}; it has {', '.join(map(str, item)) or 'nothing'}")
    return item[key]


def items2dict(items: Any, key_name: str = "key", value_name: str = "value") -> dict[Any, Any]:
    items = not_text(items, "items2dict")
    return {_member(item, key_name, "items2dict"): _member(item, value_name, "items2dict") for item in items}


def rekey_on_member(data: Any, key: str, duplicates: str = "error") -> dict[Any, Any]:
    if duplicates not in ("error", "overwrite"):
        raise ValueError(f"duplicates is error or overwrite, not {duplicates!r}")
    rekeyed: dict[Any, Any] = {}
    for item in data.values() if isinstance(data, Mapping) else not_text(data, "rekey_on_member"):
        name = _member(item, key, "rekey_on_member")
        if name in rekeyed and duplicates == "error":
            raise ValueError(f"rekey_on_member: two items have the {key} {name!r}; set duplicates='overwrite'")
        rekeyed[name] = item
    return rekeyed


PROVIDES = {"combine": combine, "dict2items": dict2items, "items2dict": items2dict, "rekey_on_member": rekey_on_member}
