"""Truth, choice and types."""

from __future__ import annotations

from collections.abc import MappingView
from typing import Any

import jinja2

from provision.source.values import type_name


def to_bool(value: Any) -> bool:
    return value.lower() in ("true", "yes", "on", "1") if isinstance(value, str) else bool(value == 1)


def mandatory(value: Any, msg: str | None = None) -> Any:
    if isinstance(value, jinja2.Undefined):
        raise ValueError(msg or f"a mandatory value is missing: {value._undefined_message}")
    return value


def ternary(value: Any, true_val: Any, false_val: Any, none_val: Any = None) -> Any:
    if isinstance(value, jinja2.Undefined):
        return value
    if value is None and none_val is not None:
        return none_val
    return true_val if value else false_val


def type_debug(value: Any) -> str:
    if isinstance(value, MappingView):
        return "list"
    return "UndefinedMarker" if isinstance(value, jinja2.Undefined) else type_name(type(value)).lstrip("_")


PROVIDES = {"bool": to_bool, "mandatory": mandatory, "ternary": ternary, "type_debug": type_debug}
