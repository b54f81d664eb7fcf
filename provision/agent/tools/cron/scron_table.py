"""The text of a scrontab: one named entry of ours, among lines that are left byte for byte.

An entry is a marker, a `#SCRON` line and a job. Slurm gives a job all the `#SCRON` lines since the job before it.
"""

import os
import re
from typing import List, Optional

from provision.agent.system.lines import split_lines
from provision.agent.tools.cron.table import is_variable

OPTIONS = "#SCRON"
DISABLED = "#DISABLED: "  # what Slurm puts before the lines of a job that was cancelled


def enabled(line: str) -> str:
    return re.sub(f"^({DISABLED})+", "", line)


def _is_options(line: str) -> bool:
    return line.lstrip(" \t").startswith(OPTIONS)


def _is_job(line: str) -> bool:
    return line.strip()[:1] not in ("", "#") and not is_variable(line.lstrip())


class ScronTable:
    def __init__(self, text: Optional[bytes], marker: str, pattern: str) -> None:
        """`pattern` is found in the entry's options and job, so each is known even if the other was deleted."""
        self._text, self._marker, self._pattern = text, marker, re.compile(pattern)
        self._lines = [os.fsdecode(line.rstrip(b"\n")) for line in split_lines(text or b"")]

    def _own(self) -> List[int]:
        """Options that someone added between our marker and our job are the entry's, or the next job would get them."""
        own: List[int] = []
        added: Optional[List[int]] = None
        for index, line in enumerate(map(enabled, self._lines)):
            if line == self._marker:
                own, added = [*own, index], []
            elif self._pattern.search(line):
                own += [*(added or []), index]
                added = [] if added is not None and _is_options(line) else None
            elif _is_job(line):
                added = None
            elif added is not None and _is_options(line):
                added.append(index)
        return own

    def entry(self) -> List[str]:
        return [self._lines[index] for index in self._own()]

    def with_entry(self, entry: List[str]) -> Optional[bytes]:
        """The text with these lines in place of the entry's. None if nothing is left."""
        own = self._own()
        others = [line for index, line in enumerate(self._lines) if index not in own]
        position = own[0] if own else len(others)
        # Options with no job yet, such as those of a job that is commented out, must stay below ours.
        after_job = max((index + 1 for index in range(position) if _is_job(others[index])), default=0)
        position = next((index for index in range(after_job, position) if _is_options(others[index])), position)
        lines = [*others[:position], *entry, *others[position:]]
        if lines == self._lines:
            return self._text
        return os.fsencode("".join(line + "\n" for line in lines)) or None
