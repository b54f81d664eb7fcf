"""Keeps the agent's packed code from one command to the next, in the user's private folder on this machine.

Reading, scanning and compressing it takes a tenth of a short run. docs/developers/formats.md describes the file.
It only saves time, so one that can't be read or written is ignored.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from provision.transport.login_folder import digest, login_folder

T = TypeVar("T")

VERSION = 1
MAX_FILES = 4  # each installation and each Python has its own
SETTLING_SECONDS = 2.0  # a file that changed this recently could change again, and keep its times


def _statuses(path: str) -> Iterator[tuple[str, os.stat_result]]:
    if path.endswith(".py"):
        yield path, os.stat(path)
        return
    for name in sorted(os.listdir(path)):
        if name.endswith(".py") or ("." not in name and name != "__pycache__"):
            yield from _statuses(f"{path}/{name}")


class CodeCache:
    """Not thread-safe. Any change to `sources`, which are Python files or packages' folders, empties it."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._name = "code-" + digest(VERSION, sources, sys.version, sys.flags.optimize)
        self._entries: dict[object, Any] = {}
        self._may_save = self._has_news = False
        with contextlib.suppress(OSError):
            files = [(path, status) for source in sources for path, status in _statuses(source)]
            self._stamp = digest([(path, it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for path, it in files])
            self._may_save = all(time.time() - status.st_ctime > SETTLING_SECONDS for _, status in files)
            self._load()

    def _header(self, body: bytes) -> bytes:
        return f"{self._stamp} {zlib.crc32(body)}".encode()

    def _load(self) -> None:
        if folder := login_folder():
            with open(f"{folder}/{self._name}", "rb") as file:
                header, _, body = file.read().partition(b"\n")
            if header == self._header(body):
                self._entries = marshal.loads(body)

    def get(self, key: object, make: Callable[[], T]) -> T:
        if key not in self._entries:
            self._entries[key], self._has_news = make(), True
        value: T = self._entries[key]
        return value

    def save(self) -> None:
        if not (self._has_news and self._may_save and (folder := login_folder(make=True))):
            return
        self._has_news, body = False, marshal.dumps(self._entries)
        # A reader that finds half of it, or a mix of two commands' writes, sees that by the checksum.
        with contextlib.suppress(OSError):
            try:
                with open(f"{folder}/{self._name}", "wb") as file:
                    file.write(self._header(body) + b"\n" + body)
            except OSError:
                os.unlink(f"{folder}/{self._name}")  # a full folder needs its room for the sockets of kept logins
            files = (f"{folder}/{name}" for name in os.listdir(folder) if name.startswith("code-"))
            for path in sorted(files, key=os.path.getmtime)[:-MAX_FILES]:
                os.unlink(path)
