"""The undo log of a permission sync: a file of compressed blocks of fixes, beside the run's journal."""

import os
import struct
import zlib
from typing import ContextManager, Iterator, List, Optional, Sequence, Tuple

from provision.agent.apply.actions import StepContext
from provision.agent.failure import Failure, explain
from provision.agent.journal.retention import free_bytes
from provision.agent.system.disk import write_all
from provision.agent.tools.walk.folders import Root
from provision.agent.tools.walk.tally import decode, encode
from provision.agent.upkeep.fix import Fix

MAX_BYTES = 8 * 1024 * 1024
_FREE_SHARE = 10  # and at most a tenth of the free space
_HEADER = struct.Struct("<II")  # fixes, bytes


def announcing_sync(context: StepContext, roots: Sequence[Root], log: str) -> ContextManager[None]:
    return context.recorder.announcing("perms", path=roots[0].path, roots=roots, log=log)


class LogWriter:
    def __init__(self, context: StepContext, roots: Sequence[Root]) -> None:
        self._context, self._roots = context, roots
        self._descriptor: Optional[int] = None
        self._room = self._logged = 0
        self._is_stopped = context.recorder.journal is None

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def append(self, fixes: List[Fix]) -> None:
        """Returns once they are on disk, or the log is past its cap."""
        if self._is_stopped or not fixes:
            return
        block = zlib.compress(encode(fixes), 3)
        try:
            descriptor = self._open()
            self._room -= _HEADER.size + len(block)
            if self._room < 0:
                self._stop()
                return
            write_all(descriptor, _HEADER.pack(len(fixes), len(block)) + block)
            os.fsync(descriptor)
        except OSError as error:
            why = explain(error).partition(";")[0]
            raise Failure(f"the undo journal can't be written ({why}); fix that, or run with --no-undo") from None
        self._logged += len(fixes)

    def _open(self) -> int:
        if self._descriptor is None:
            journal, name = self._context.recorder.journal, f"perms-{os.urandom(4).hex()}"
            with announcing_sync(self._context, self._roots, name):
                assert journal and journal.folder
                free = free_bytes(journal.folder)
                self._room = MAX_BYTES if free is None else min(MAX_BYTES, free // _FREE_SHARE)
                path = os.path.join(journal.folder, name)
                self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        return self._descriptor

    def _stop(self) -> None:
        self._is_stopped = True
        path, reason = self._roots[0].path, f"the undo log was full after {self._logged:,} changes"
        self._context.report.warnings.append(f"{reason}; the later ones cannot be undone")
        self._context.recorder.note("lost", path=f"the other permissions in {path}", reason=reason)


def _blocks(path: str) -> List[Tuple[int, int, int]]:
    """Number of fixes, offset and size of each. One that a crash cut short was never acted on."""
    blocks = []
    try:
        with open(path, "rb") as log:
            end = os.fstat(log.fileno()).st_size
            while log.tell() + _HEADER.size <= end:
                count, size = _HEADER.unpack(log.read(_HEADER.size))
                if log.tell() + size <= end:
                    blocks.append((count, log.tell(), size))
                log.seek(size, os.SEEK_CUR)
    except FileNotFoundError:
        pass
    return blocks


def count_logged(path: str) -> int:
    return sum(count for count, _, _ in _blocks(path))


def read_backwards(path: str) -> Iterator[List[Fix]]:
    for _, offset, size in reversed(_blocks(path)):
        with open(path, "rb") as log:
            log.seek(offset)
            block = log.read(size)
        try:
            yield [Fix(*fix) for fix in reversed(decode(zlib.decompress(block)))]
        except (zlib.error, ValueError, TypeError):
            raise Failure(f"its undo log {path} is damaged") from None
