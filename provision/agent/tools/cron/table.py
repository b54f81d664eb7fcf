"""The text of a crontab: named jobs and variables, among lines that are left byte for byte."""

import os
import re
from typing import List, Optional

from provision.agent.failure import Failure
from provision.agent.system.lines import split_lines

ANSIBLES_MARKER = "#Ansible: "  # so that both tools find each other's entries

_VARIABLE = re.compile(r"([^\s#=]+)\s*=")
_JOB = re.compile(r"#?\s*(@\w+\s|[\d*]\S*\s+[\d*]\S*\s+\S+\s+\S+\s+\S+\s)")


def is_variable(line: str) -> bool:
    return bool(_VARIABLE.match(line))


class Table:
    def __init__(self, text: Optional[bytes], marker: str = ANSIBLES_MARKER) -> None:
        self._lines = [os.fsdecode(line.rstrip(b"\n")) for line in split_lines(text or b"")]
        self._as_read, self._text, self._marker = list(self._lines), text, marker

    def text(self) -> Optional[bytes]:
        if self._lines == self._as_read:
            return self._text
        return os.fsencode("".join(line + "\n" for line in self._lines))

    def jobs(self) -> List[str]:
        return [line[len(self._marker) :] for line in self._lines if line.startswith(self._marker)]

    def variables(self) -> List[str]:
        return [match.group(1) for match in map(_VARIABLE.match, self._lines) if match]

    def job(self, name: str) -> Optional[str]:
        for index in self._markers(name):
            if self._has_job(index):
                return self._lines[index + 1]
        return None

    def variable(self, name: str) -> Optional[str]:
        """The lines that set it."""
        return "\n".join(self._lines[index] for index in self._declarations(name)) or None

    def _markers(self, name: str) -> List[int]:
        return [index for index, line in enumerate(self._lines) if line == self._marker + name]

    def _has_job(self, index: int) -> bool:
        """A job that was deleted by hand must not make us remove the line that now follows its marker."""
        return index + 1 < len(self._lines) and bool(_JOB.match(self._lines[index + 1]))

    def set_job(self, name: str, line: Optional[str]) -> None:
        """None removes it. An identical line without a marker is reused, so that it doesn't run twice."""
        entry = [] if line is None else [self._marker + name, line]
        found = self._markers(name)
        for index in reversed(found):
            self._lines[index : index + 1 + self._has_job(index)] = entry if index == found[0] else []
        if not found:
            above = ["", *self._lines]
            same = [i for i, old in enumerate(self._lines) if old == line and not above[i].startswith(self._marker)]
            start = same[0] if same else len(self._lines)
            self._lines[start : start + 1] = entry

    def _declarations(self, name: str) -> List[int]:
        return [i for i, match in enumerate(map(_VARIABLE.match, self._lines)) if match and match.group(1) == name]

    def set_variable(self, name: str, value: Optional[str], after: Optional[str], before: Optional[str]) -> None:
        """None removes it. A new one goes on top, unless it is placed after or before another."""
        entry = [] if value is None else [f'{name}="{value}"']
        found = self._declarations(name)
        for index in reversed(found):
            self._lines[index : index + 1] = entry
        if found or not entry:
            return
        neighbour, position = after or before, 0
        if neighbour:
            if not self._declarations(neighbour):
                raise Failure(f"the crontab has no variable '{neighbour}' to put {name} next to")
            position = self._declarations(neighbour)[0] + bool(after)
        self._lines[position:position] = entry


def reverted(now: bytes, old: bytes, new: bytes) -> Optional[bytes]:
    """`now` without the change from `old` to `new`, or None if those lines were edited since."""
    if now == new:
        return old
    lines, removed, added = (text.splitlines(keepends=True) for text in (now, old, new))
    for end in (0, -1):
        while removed and added and removed[end].rstrip(b"\n") == added[end].rstrip(b"\n"):
            del removed[end], added[end]
    if not added:
        kept = [line in lines for line in removed]
        is_job = any(_JOB.match(os.fsdecode(line)) for line in removed)
        return now if all(kept) else None if any(kept) else b"".join(lines + removed if is_job else removed + lines)
    starts = [index for index in range(len(lines)) if lines[index : index + len(added)] == added]
    if len(starts) == 1:
        return b"".join(lines[: starts[0]] + removed + lines[starts[0] + len(added) :])
    is_back = all(line in lines for line in removed) and not any(line in lines for line in added)
    return now if is_back else None
