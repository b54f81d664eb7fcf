"""Bytes kept in a file without a name, which no failure or kill can leave behind."""

import hashlib
import io
import os
import tempfile
from typing import IO, Iterator, Optional, Sequence

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import Failure

IN_MEMORY_BYTES = 8 * 1024 * 1024


class Spool:
    """Small contents stay in memory. Larger ones go to the first of `folders` that takes them."""

    def __init__(self, folders: Sequence[Optional[str]]) -> None:
        self._folders = [folder for folder in folders if folder]
        self.file: IO[bytes] = io.BytesIO()
        self.size = 0
        self._sha1 = hashlib.sha1()

    def clear(self) -> None:
        self.file.close()
        self.file, self.size, self._sha1 = io.BytesIO(), 0, hashlib.sha1()

    def add(self, data: bytes) -> None:
        if isinstance(self.file, io.BytesIO) and self.size + len(data) > IN_MEMORY_BYTES:
            data, self.file = self.file.getvalue() + data, self._on_disk()
            self.size, self._sha1 = 0, hashlib.sha1()
        self.file.write(data)
        self.file.flush()
        self.size += len(data)
        self._sha1.update(data)

    def _on_disk(self) -> IO[bytes]:
        for folder in self._folders:
            if os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK):
                return tempfile.TemporaryFile(prefix=".provision-", dir=folder)
        raise Failure(f"there is no room for a temporary file: none of {', '.join(self._folders)} can be written")

    def content(self) -> Content:
        def chunks() -> Iterator[bytes]:
            for offset in range(0, self.size, CHUNK_BYTES):
                self.file.seek(offset)
                yield self.file.read(CHUNK_BYTES)

        return Content(self.size, chunks, self._sha1.hexdigest())
