"""Everything reaches the screen through here, so that no text from a playbook or a target can control the terminal."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

# A piece of a line: text, or text with one of _STYLES.
Span = str | tuple[str, str]
Line = Sequence[Span]

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "magenta": "35", "cyan": "36"}
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Writes control characters, and bytes that aren't text, as escapes."""

    def escaped(match: re.Match[str]) -> str:
        code = ord(match.group())
        return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match.group())[1:-1]

    return _UNSAFE.sub(escaped, text)


def counted(count: int, word: str) -> str:
    return f"{count:,} {word}{'s' * (count != 1)}"


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()
        self.is_live = self.is_terminal and os.environ.get("TERM") != "dumb"
        self.has_colour = self.is_live and not os.environ.get("NO_COLOR")
        self.divert: Callable[[str], None] | None = None  # set while a live display owns the screen
        self._writing = threading.RLock()

    @property
    def width(self) -> int:
        """A terminal that was never told its size says 0."""
        return (os.get_terminal_size(self.stream.fileno()).columns if self.stream.isatty() else 0) or 80

    def styled(self, line: Iterable[Span]) -> str:
        pieces = []
        for span in line:
            text, style = (span, "") if isinstance(span, str) else span
            codes = ";".join(_STYLES[name] for name in style.split()) if self.has_colour else ""
            pieces.append(f"\x1b[{codes}m{escape_controls(text)}\x1b[0m" if codes and text else escape_controls(text))
        encoding = self.stream.encoding or "utf-8"
        return "".join(pieces).rstrip(" ").encode(encoding, "backslashreplace").decode(encoding)

    def lines(self, lines: Iterable[Line]) -> None:
        self._write("".join(self.styled(line) + "\n" for line in lines))

    def line(self, *spans: Span) -> None:
        self.lines([list(spans)])

    def _write(self, text: str) -> None:
        with self._writing:
            if (divert := self.divert) and text:
                divert(text)
            else:
                self.stream.write(text)
                self.stream.flush()

    def json(self, document: Any) -> None:
        self._write(json.dumps(_json_safe(document), indent=2, default=str) + "\n")

    def error(self, message: str) -> None:
        self.lines([[(line, "red")] for line in message.split("\n")])

    def warning(self, message: str) -> None:
        self.line(("warning: ", "magenta"), message)

    def table(self, rows: Sequence[Line], indent: str = "") -> None:
        self.lines(self.aligned(rows, indent))

    def aligned(self, rows: Sequence[Line], indent: str = "") -> list[Line]:
        """One span per cell. A cell too wide for its column pushes only its own row."""

        def width(cell: Span) -> int:
            return len(escape_controls(cell if isinstance(cell, str) else cell[0]))

        columns = range(max(map(len, rows), default=0))
        # A row's last cell pushes nothing, so it does not widen its column.
        widths = [
            min(44, max((width(row[index]) for row in rows if index + 1 < len(row)), default=0)) for index in columns
        ]

        def padded(row: Line) -> Iterator[Span]:
            for cell, room in zip(row, widths, strict=False):
                yield from (cell, " " * max(2, room - width(cell) + 2))

        return [[indent, *padded(row)] for row in rows]


def _json_safe(value: Any) -> Any:
    """JSON has no NaN, no bytes and only text for keys."""
    if isinstance(value, dict):
        return {key if isinstance(key, str | int) else str(key): _json_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_safe(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return str(value) if isinstance(value, float) and value - value != 0 else value
