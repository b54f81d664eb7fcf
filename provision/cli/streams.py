"""The standard streams. A failed write never stops a run half way, and never goes unreported."""

from __future__ import annotations

import io
import os
import select
import sys
from typing import Any, TextIO


class Output(io.FileIO):
    """Keeps the first error, and drops all that comes after it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        while self.error is None:
            try:
                if (count := super().write(data)) is not None:
                    return count
                select.select([], [self], [])  # whoever shares the pipe has made it non-blocking
            except OSError as error:
                self.error = error
        return len(data)

    def loss(self) -> str | None:
        """Why some output was lost. A reader that stops early, such as `head`, does not count."""
        try:
            os.close(os.dup(self.fileno()))  # NFS reports a full quota as late as this
        except OSError as error:
            self.error = self.error or error
        return None if self.error is None or isinstance(self.error, BrokenPipeError) else self.error.strerror


def replace_streams() -> Output | None:
    """Replace sys.stdout and sys.stderr. Gives what is behind the former, or None if it was closed."""
    was_closed = sys.stdout is None
    # In this order, each gets its own number, which a file or a link to a target would otherwise take.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))
    output, sys.stdout = _replacement(sys.stdout)
    _, sys.stderr = _replacement(sys.stderr)
    return None if was_closed else output


def _replacement(stream: TextIO) -> tuple[Output, TextIO]:
    output = Output(stream.fileno(), "w", closefd=False)
    return output, io.TextIOWrapper(io.BufferedWriter(output), stream.encoding, stream.errors, line_buffering=True)
