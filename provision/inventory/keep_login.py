"""The value of `keep_login` and `provision_keep_login`."""

from __future__ import annotations

import re
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import Kind

MAX_HOURS = 24 * 7
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
_PART = r"([0-9]{1,9}) ?(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?) ?"


class _KeepLogin(Kind[int]):
    name = "time"

    def parse(self, value: Any) -> int:
        """In seconds. A bare number is refused, since people mean minutes by it as often as seconds."""
        text = str(value).strip().lower()
        if text in ("0", "false", "no", "never"):
            return 0
        if not re.fullmatch(f"({_PART})+", text):
            raise BadArgument(f"expected a time with its unit, such as 10m or 8h, or 0 for never; got {text[:40]!r}")
        seconds = sum(int(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, text))
        if seconds > MAX_HOURS * 3600:
            raise BadArgument(f"a login is kept for at most {MAX_HOURS}h, not {text[:40]}")
        return seconds


KEEP_LOGIN = _KeepLogin()
