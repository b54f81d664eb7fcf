"""Field kinds for modules that match or write text, either as characters or as UTF-8 bytes."""

import re
from typing import Any, AnyStr, List, Pattern

from provision.agent.failure import BadArgument
from provision.agent.fields import TEXT, FileTransfer, Kind, ListOf
from provision.agent.system.wire_text import to_wire
from provision.agent.view import View


def utf8(value: Any) -> bytes:
    return str(value).encode("utf-8", "surrogateescape")


def _checked(pattern: AnyStr, value: Any) -> AnyStr:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise BadArgument(f"'{value}' is not a regular expression: {error}") from None
    return pattern


class _Line(Kind[bytes]):
    name = "text"

    def parse(self, value: Any) -> bytes:
        return utf8(value)


class _Regex(Kind[Pattern[bytes]]):
    name = "regular expression"

    def parse(self, value: Any) -> bytes:
        return _checked(utf8(value), value)

    def load(self, value: Any, view: View, transfer: FileTransfer) -> Pattern[bytes]:
        return re.compile(value)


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
        return _checked(str(value), value)


class _Encoding(Kind[str]):
    name = "text"

    def parse(self, value: Any) -> str:
        try:
            "a".encode(str(value))
        except (LookupError, ValueError):
            raise BadArgument(f"expected an encoding such as utf-8 or latin-1, got {value!r}") from None
        return str(value)


class _Options(ListOf[str]):
    def parse(self, value: Any) -> List[Any]:
        """In one text, a comma may also belong to an option, as in --chmod=D755,F644."""
        return super().parse(re.split(", ?(?=-)", value) if isinstance(value, str) else value)


OPTIONS = _Options(TEXT)
LINE, REGEX = _Line(), _Regex()
UNICODE, PATTERN, ENCODING = _Unicode(), _Pattern(), _Encoding()
