"""Dates and times."""

from __future__ import annotations

import datetime
import time
from typing import Any

from provision.templating.pending_tasks import after_pending_tasks


def strftime(string_format: str, second: Any = None, utc: bool = False) -> str:
    try:
        moment = time.time() if second is None else float(second)
    except (TypeError, ValueError):
        raise ValueError(f"strftime takes seconds since 1970, not {second!r}") from None
    local = datetime.datetime.fromtimestamp(moment, datetime.timezone.utc)
    return (local if utc else local.astimezone()).strftime(string_format)


def to_datetime(string: str, format: str = "%Y-%m-%d %H:%M:%S") -> datetime.datetime:
    return datetime.datetime.strptime(string, format)


PROVIDES = {"strftime": after_pending_tasks(strftime), "to_datetime": to_datetime}
