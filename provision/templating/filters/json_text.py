"""JSON, and queries over data."""

from __future__ import annotations

import datetime
import json
from typing import Any

from provision.source.values import plain
from provision.templating.base_scope import to_plain_data


def _iso_date(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    raise TypeError(f"JSON can't hold a {type(value).__name__}; turn it into text with | string")


def to_json(value: Any, vault_to_text: bool = True, preprocess_unsafe: bool = True, **options: Any) -> str:
    return json.dumps(to_plain_data(value), default=_iso_date, **options)


def to_nice_json(value: Any, indent: int = 4, sort_keys: bool = True, **options: Any) -> str:
    return to_json(value, indent=indent, sort_keys=sort_keys, **options)


def from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"from_json was given text that is not JSON ({error})") from None


def json_query(data: Any, expr: str) -> Any:
    import jmespath

    try:
        return jmespath.search(expr, plain(to_plain_data(data)))
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"json_query: {str(error).splitlines()[0].rstrip(':')}") from None


PROVIDES = {"from_json": from_json, "json_query": json_query, "to_json": to_json, "to_nice_json": to_nice_json}
