"""Hashes many files at once, and remembers the answers for those that have not changed."""

import contextlib
import hashlib
import json
import os
import threading
import time
import zlib
from typing import Dict, List, Optional, Tuple

from provision.agent.content import CHUNK_BYTES
from provision.agent.system.heartbeat import Heartbeat

FORMAT = 1

_THREADS = 4
_LARGE_BYTES = 128 * 1024  # below this, threads would only fight over the interpreter's lock


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino} "


class HashCache:
    def __init__(self, heartbeat: Heartbeat, cached: bytes = b"") -> None:
        self._heartbeat, self._started = heartbeat, time.time()
        self._old: Dict[str, str] = {}
        self._new: Dict[str, str] = {}
        self._stopping = False
        self.hashed = 0  # files that had to be read
        with contextlib.suppress(zlib.error, ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(zlib.decompress(cached).decode())
            self._old = {path: str(line) for path, line in stored["files"].items() if stored["format"] == FORMAT}

    def serialized(self) -> Optional[bytes]:
        """None if there is nothing new."""
        if self._new == self._old:
            return None
        return zlib.compress(json.dumps({"format": FORMAT, "files": self._new}).encode(), 1)

    def of(self, path: str, found: os.stat_result) -> str:
        return self.of_all([(path, found)])[path]

    def of_all(self, files: List[Tuple[str, os.stat_result]]) -> Dict[str, str]:
        """By path. A file that can't be read gets an empty hash."""
        digests: Dict[str, str] = {}
        small: List[Tuple[str, os.stat_result]] = []
        large: List[Tuple[str, os.stat_result]] = []
        for path, found in files:
            line = self._new.get(path) or self._old.get(path, "")
            if line[:-64] == _stamp(found):
                self._new[path], digests[path] = line, line[-64:]
            else:
                (large if found.st_size > _LARGE_BYTES else small).append((path, found))
        self.hashed += len(small) + len(large)
        large.sort(key=lambda file: file[1].st_size)
        helpers = [threading.Thread(target=self._drain, args=(large, digests), daemon=True) for _ in large[1:_THREADS]]
        try:
            for helper in helpers:
                helper.start()
            for queue in (small, large):
                self._drain(queue, digests, is_main=True)
            for helper in helpers:
                while helper.is_alive():
                    helper.join(0.2)
                    if self._heartbeat.cancelled:
                        self._heartbeat.checkpoint("hashing")
        except BaseException:
            self._stopping = True
            raise
        return digests

    def _drain(self, queue: List[Tuple[str, os.stat_result]], digests: Dict[str, str], is_main: bool = False) -> None:
        while not self._stopping:
            try:
                path, found = queue.pop()
            except IndexError:
                return
            digests[path] = digest = self._read(path, is_main)
            # A write within the same tick of the filesystem's clock would leave the stamp as it is.
            tick = 0.05 if found.st_ctime_ns % 1_000_000_000 else 2.0
            if digest and found.st_ctime < self._started - tick:
                self._new[path] = _stamp(found) + digest

    def _read(self, path: str, is_main: bool) -> str:
        digest, note = hashlib.sha256(), self._heartbeat.checkpoint if is_main else self._heartbeat.tick
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                while not self._stopping:
                    note(path)
                    chunk = os.read(descriptor, CHUNK_BYTES)
                    if not chunk:
                        break
                    digest.update(chunk)
            finally:
                os.close(descriptor)
        except OSError:
            return ""
        return digest.hexdigest()
