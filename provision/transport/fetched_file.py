"""A file on the controller that one task may write. The task chose its path; the agent sends only bytes."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from typing import BinaryIO

from provision.agent.content import CHUNK_BYTES, Content


class FetchedFile:
    def __init__(self, path: str, compare_only: bool) -> None:
        """A preview is `compare_only`: an agent that sends bytes anyway is not trusted."""
        self.path, self._compare_only = os.path.realpath(path), compare_only
        self._staged = os.path.join(os.path.dirname(self.path), f".provision-{os.urandom(8).hex()}")
        self._file: BinaryIO | None = None
        self._digest = hashlib.sha1()

    def differs(self, sha1: str) -> bool:
        try:
            with open(self.path, "rb") as file:
                return Content(0, lambda: iter(lambda: file.read(CHUNK_BYTES), b"")).sha1 != sha1
        except FileNotFoundError:
            return True

    def add(self, data: bytes) -> None:
        if self._compare_only:
            raise ValueError("a file delivered in check mode")
        if self._file is None:
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            self._file = open(self._staged, "xb")  # noqa: SIM115
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(self.path, self._staged)
        self._file.write(data)
        self._digest.update(data)

    def finish(self, sha1: str) -> None:
        """Replace the file atomically with what arrived."""
        self.add(b"")
        assert self._file
        if self._digest.hexdigest() != sha1:
            raise ValueError("a file that doesn't match its checksum")
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()
        os.replace(self._staged, self.path)

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
            with contextlib.suppress(OSError):
                os.unlink(self._staged)
