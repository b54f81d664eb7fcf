"""Sorting more lines than memory should hold."""

import heapq
import os
from typing import IO, Iterator, List, Optional, Tuple

from provision.agent.failure import Failure, explain

_HELD_BYTES = 6 * 1024 * 1024
_READ_BYTES = 16 * 1024 * 1024  # for all runs together


class SortedLines:
    """Sorted runs go into one unnamed temporary file, made only if it is needed."""

    def __init__(self) -> None:
        self._lines: List[bytes] = []
        self._held = 0
        self._file: Optional[IO[bytes]] = None
        self._runs: List[Tuple[int, int]] = []

    def add(self, line: bytes) -> None:
        """`line` ends with its only newline."""
        self._lines.append(line)
        self._held += len(line) + 48
        if self._held > _HELD_BYTES:
            try:
                self._spill()
            except OSError as error:
                raise Failure(f"can't write a temporary file ({explain(error)}); set TMPDIR on the target") from None

    def _spill(self) -> None:
        if self._file is None:
            import tempfile

            self._file = tempfile.TemporaryFile(prefix="provision-")  # noqa: SIM115
        start = self._file.tell()
        self._file.writelines(sorted(self._lines))
        self._file.flush()
        self._runs.append((start, self._file.tell()))
        self._lines, self._held = [], 0

    def drain(self) -> Iterator[bytes]:
        """All lines in order. Afterwards it is empty."""
        lines, runs, file = sorted(self._lines), self._runs, self._file
        self._lines, self._held, self._runs, self._file = [], 0, [], None
        if file is None:
            yield from lines
            return
        size = max(1024, min(65536, _READ_BYTES // 3 // len(runs)))
        with file:
            yield from heapq.merge(lines, *(_read(file.fileno(), start, end, size) for start, end in runs))


def _read(descriptor: int, start: int, end: int, size: int) -> Iterator[bytes]:
    partial = b""
    for offset in range(start, end, size):
        *lines, partial = (partial + os.pread(descriptor, min(size, end - offset), offset)).split(b"\n")
        yield from (line + b"\n" for line in lines)
