"""The wire is UTF-8, but Python 3.6 takes the encoding of paths, arguments and variables from the locale.

Recoding at the wire means that, in the agent, os.fsencode always gives a string's true bytes.
"""

import os
import sys
from typing import Any, Callable

_IS_UTF8 = sys.getfilesystemencoding().lower() in ("utf-8", "utf8")


def from_wire(value: Any) -> Any:
    return value if _IS_UTF8 else _recode(value, lambda text: os.fsdecode(text.encode("utf-8", "surrogateescape")))


def to_wire(value: Any) -> Any:
    return value if _IS_UTF8 else _recode(value, _as_utf8)


def _as_utf8(text: str) -> str:
    try:
        return os.fsencode(text).decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # real characters, which need no recoding
        return text


def _recode(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_recode(key, convert): _recode(item, convert) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_recode(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value
