"""The outcome of a registered task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def _field(result: Any, name: str, default: Any = False) -> Any:
    if not isinstance(result, Mapping):
        raise TypeError(f"this test needs a task's registered result, not {repr(result)[:60]}")
    return result.get(name, default)


def changed(result: Any) -> bool:
    items = _field(result, "results", None)
    of_items = isinstance(items, list) and any(isinstance(item, Mapping) and item.get("changed") for item in items)
    return bool(_field(result, "changed", of_items))


PROVIDES = {
    **dict.fromkeys(["changed", "change"], changed),
    **dict.fromkeys(["failed", "failure"], lambda result: bool(_field(result, "failed"))),
    **dict.fromkeys(["succeeded", "success", "successful"], lambda result: not _field(result, "failed")),
    **dict.fromkeys(["skipped", "skip"], lambda result: _field(result, "skipped") is True),
    "finished": lambda result: bool(_field(result, "finished", True)),
    "started": lambda result: bool(_field(result, "started", True)),
    "reachable": lambda result: not _field(result, "unreachable"),
    "unreachable": lambda result: bool(_field(result, "unreachable")),
    "timedout": lambda result: bool(_field(result, "timedout")),
}
