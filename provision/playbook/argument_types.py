"""The types of Ansible's argument specs, and our formats. Each converts a value, or raises BadArgument."""

from __future__ import annotations

import ast
import json
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from provision.agent.failure import BadArgument
from provision.agent.fields import BOOL, MODE


class ValueType(NamedTuple):
    label: str  # for `provision doc`
    expected: str  # for an error
    convert: Callable[[Any], Any]  # may raise anything that Python's own conversions do


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _integer(value: Any) -> int:
    if not float(value).is_integer():
        raise ValueError(value)
    return value if isinstance(value, int) else int(float(value))


def _list(value: Any) -> list[Any]:
    if isinstance(value, dict | None):
        raise TypeError(value)
    return value if isinstance(value, list) else str(value).split(",")


def _dict(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    if not isinstance(value, str) or not value:
        raise TypeError(value)
    if not value.startswith("{"):
        words = shlex.shlex(value, posix=True)
        words.whitespace, words.whitespace_split, words.commenters = ", ", True, ""
        return dict(word.split("=", 1) for word in words)
    try:
        return dict(json.loads(value))
    except ValueError:
        return dict(ast.literal_eval(value))


def _json(value: Any) -> str:
    if not isinstance(value, str | list | dict):
        raise TypeError(value)
    return value.strip() if isinstance(value, str) else json.dumps(value, default=str)


def _amount(letter: str, word: str) -> Callable[[Any], int]:
    prefixes = "BKMGTPEZY"

    def convert(value: Any) -> int:
        found = re.fullmatch(rf"(\d*\.?\d+)\s*(?:((?i:[{prefixes}]))(?:{letter}|(?i:[a-z]*{word}s?))?)?\s*", str(value))
        if not found:
            raise ValueError(value)
        return round(float(found[1]) * (1 << 10 * prefixes.index((found[2] or "B").upper())))

    return convert


TYPES = {
    "str": ValueType("text", "text", _text),
    "path": ValueType("path", "a path", _text),
    "raw": ValueType("any", "a value", lambda value: value),
    "bool": ValueType("boolean", "true or false", BOOL.parse),
    "int": ValueType("integer", "a whole number", _integer),
    "float": ValueType("number", "a number", float),
    "list": ValueType("list", "a list such as [first, second]", _list),
    "dict": ValueType("mapping", "a mapping such as {name: value}", _dict),
    "bytes": ValueType("size", "a size such as 10MB", _amount("B", "byte")),
    "bits": ValueType("size in bits", "a size such as 10Mb", _amount("b", "bit")),
    **dict.fromkeys(("json", "jsonarg"), ValueType("JSON", "JSON text, a list or a mapping", _json)),
}


def _full_path(value: Any) -> str:
    """For a path that goes into a file as text, where nothing would expand a $VAR."""
    if re.search(r"\$[{A-Za-z_]", str(value)):
        raise BadArgument(
            f"{str(value)!r} has a $VAR, which is resolved only in the inventory: "
            "set `login_env: true` on the cluster, or give the path itself"
        )
    if not isinstance(value, str) or not re.match(r"/|~/|~$|\$", value):
        raise ValueError(value)
    return value


def _time_of_day(value: Any) -> str:
    from provision.agent.modules.schedule import CLOCK

    return CLOCK.parse(value)


def _variable_name(value: Any) -> str:
    if not (isinstance(value, str) and value.isascii() and value.isidentifier()):
        raise ValueError(value)
    return value


FORMATS = {
    "full_path": ValueType("full path", "a full path, which starts with / or ~/", _full_path),
    "mode": ValueType("mode", 'a mode such as g+rw or "0660"', MODE.parse),
    "time_of_day": ValueType("time of day", 'a time of day such as "03:00"', _time_of_day),
    "variable_name": ValueType("variable name", "a variable's name, of letters, digits and _", _variable_name),
}
