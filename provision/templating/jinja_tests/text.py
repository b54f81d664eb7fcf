"""Regular expressions and addresses."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from provision.templating.filters.text import compiled


def regex(
    value: Any, pattern: str = "", ignorecase: bool = False, multiline: bool = False, match_type: str = "search"
) -> bool:
    if match_type not in ("search", "match", "fullmatch"):
        raise ValueError(f"match_type is search, match or fullmatch, not {match_type!r}")
    return bool(getattr(compiled(pattern, ignorecase, multiline), match_type)(str(value)))


def uri(value: Any, schemes: Collection[str] | None = None) -> bool:
    try:
        scheme = urlsplit(value).scheme
    except (ValueError, TypeError, AttributeError):
        return False
    return not schemes or scheme in schemes


def url(value: Any, schemes: Collection[str] | None = None) -> bool:
    return uri(value, schemes) and bool(urlsplit(value).netloc or urlsplit(value).scheme == "file")


PROVIDES = {
    "match": functools.partial(regex, match_type="match"),
    "regex": regex,
    "search": regex,
    "uri": uri,
    "url": url,
    "urn": functools.partial(uri, schemes=["urn"]),
}
