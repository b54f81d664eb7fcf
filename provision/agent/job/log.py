"""A job's log. It rotates, and a full home never stops the job, which may be the one that frees space."""

import contextlib
import json
import os
import time
from typing import Iterator, List

from provision.agent.protocol import Reply
from provision.agent.system.printable import printable

MAX_BYTES = 512 * 1024
OLD_LOGS = 4

_LISTED_CHANGES = 20
_OUTPUT_LINES = 40
_LINE_CHARACTERS = 8000


class Log:
    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, "log")

    def write(self, headline: str, details: List[str]) -> None:
        lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S')} {headline}", *(f"    {line}" for line in details)]
        data = os.fsencode("".join(printable(line[:_LINE_CHARACTERS]) + "\n" for line in lines))[:MAX_BYTES]
        with contextlib.suppress(OSError):
            if os.path.getsize(self.path) + len(data) > MAX_BYTES:
                self._rotate()
        with contextlib.suppress(OSError), open(self.path, "ab") as file:
            file.write(data)

    def _rotate(self) -> None:
        names = [self.path, *(f"{self.path}.{number}" for number in range(1, OLD_LOGS + 1))]
        for newer, older in reversed(list(zip(names, names[1:]))):
            with contextlib.suppress(FileNotFoundError):
                os.replace(newer, older)


def details(reply: Reply) -> Iterator[str]:
    result = reply.result
    for verb, path, detail, _ in reply.changes[:_LISTED_CHANGES]:
        yield f"{verb} {path} {detail}".rstrip()
    if reply.count > _LISTED_CHANGES:
        yield f"and {reply.count - _LISTED_CHANGES} more"
    yield from str(result.get("msg") or "").splitlines()[:_OUTPUT_LINES]
    for stream in ("stdout", "stderr", "exception"):
        yield from (f"{stream} | {line}" for line in str(result.get(stream) or "").splitlines()[-_OUTPUT_LINES:])
    yield from (f"note: {text}" for text in reply.warnings)
    yield from (f"attention: {text}" for text in reply.attention)
    shown = ("changed", "failed", "msg", "stdout", "stderr", "stdout_lines", "stderr_lines", "exception")
    rest = {name: value for name, value in result.items() if name not in shown}
    if rest:
        yield json.dumps(rest, ensure_ascii=False, sort_keys=True)
