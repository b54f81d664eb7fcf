"""Input that comes from a program on the controller, within the same limit as a file."""

from __future__ import annotations

import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

from provision.errors import InputError, Place
from provision.source.files import MAX_FILE_BYTES


def output_of(
    command: list[str], what: str, place: Place | None = None, folder: Path | None = None, seconds: float = math.inf
) -> bytes:
    """What `command` prints, if it succeeds. `what` names it in errors."""
    # Files and not pipes, so that a daemon which the program leaves behind can't keep us waiting.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        except OSError as error:
            raise InputError(f"{what} can't start: {error.strerror}; check its #! line and line ends", place) from None
        deadline, status = time.monotonic() + seconds, None
        try:
            while status is None:
                try:
                    status = process.wait(0.05)
                except subprocess.TimeoutExpired:
                    if time.monotonic() > deadline:
                        raise InputError(f"{what} took more than the limit of {seconds} s", place) from None
                if max(os.fstat(file.fileno()).st_size for file in (output, errors)) > MAX_FILE_BYTES:
                    raise InputError(f"{what} printed more than the limit of {MAX_FILE_BYTES >> 20} MB", place)
        finally:
            process.kill()
            process.wait()
        if status:
            errors.seek(0)
            said = errors.read()[-500:].decode(errors="replace").strip() or "it printed no error"
            raise InputError(f"{what} exited with {status}: {said}", place)
        output.seek(0)
        return output.read()
