"""Named tuples to JSON and back. What comes back is untrusted, so every value is checked against its field's type."""

import functools
import math
from typing import Any, Dict, List, Sequence, Type, TypeVar, get_type_hints

T = TypeVar("T")


class Malformed(Exception):
    """Says which value is wrong."""


def to_json(value: Any) -> Any:
    """Fields that have their default are left out."""
    if isinstance(value, str):
        return value
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        fields = zip(value._fields, value)
        return {name: to_json(item) for name, item in fields if name not in defaults or item != defaults[name]}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, list) else value


def from_json(kind: Type[T], value: Any, where: str = "") -> T:
    """Fields that this version doesn't know are ignored."""
    decoded: T = _decode(kind, value, where)
    return decoded


@functools.lru_cache(maxsize=None)
def _hints(kind: Any) -> Dict[str, Any]:
    return get_type_hints(kind)


def _decode(kind: Any, value: Any, where: str) -> Any:
    if kind is Any or (type(value) is kind and kind in (str, bool)):
        return value
    origin = getattr(kind, "__origin__", None)
    arguments: Sequence[Any] = getattr(kind, "__args__", ())
    if type(None) in arguments:
        return None if value is None else _decode(arguments[0], value, where)
    if origin in (list, List) and isinstance(value, list):
        return [_decode(arguments[0], item, f"{where}[{index}]") for index, item in enumerate(value)]
    if origin in (dict, Dict) and isinstance(value, dict):
        return {_decode(str, key, where): _decode(arguments[1], item, where) for key, item in value.items()}
    if hasattr(kind, "_fields") and isinstance(value, dict):
        hints, lead = _hints(kind), where + "." * bool(where)
        for name in kind._fields:
            if name not in value and name not in kind._field_defaults:
                raise Malformed(f"{lead}{name} is missing")
        return kind(**{name: _decode(hints[name], value[name], lead + name) for name in hints if name in value})
    if kind is float and type(value) is int:
        return float(_decode(int, value, where))
    is_huge = (type(value) is int and abs(value) >= 1 << 63) or (type(value) is float and not math.isfinite(value))
    if type(value) is not kind or is_huge:
        raise Malformed(f"{where or 'the top-level value'} has the wrong type")
    return value
