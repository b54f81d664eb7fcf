"""Field kinds for modules that match text, as opposed to bytes."""

import re
from typing import Any

from provision.agent.failure import BadArgument
from provision.agent.fields import FileTransfer, Kind
from provision.agent.system.wire_text import to_wire
from provision.agent.view import View


class _Unicode(Kind[str]):
    """The same characters on the target, whatever its locale."""

    name = "text"

    def parse(self, value: Any) -> str:
        return str(value)

    def load(self, value: Any, view: View, transfer: FileTransfer) -> str:
        return str(to_wire(value))


class _Pattern(_Unicode):
    name = "regular expression"

    def parse(self, value: Any) -> str:
        try:
            re.compile(str(value))
        except (re.error, OverflowError) as error:
            raise BadArgument(f"'{value}' is not a regular expression: {error}") from None
        return str(value)


class _Encoding(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        try:
            "a".encode(str(value))
        except (LookupError, ValueError):
            raise BadArgument(f"expected an encoding such as utf-8 or latin-1, got {value!r}") from None
        return str(value)


UNICODE, PATTERN, ENCODING = _Unicode(), _Pattern(), _Encoding()
