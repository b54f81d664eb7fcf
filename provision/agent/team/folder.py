"""Reading the folder of releases. Teammates can rename it, so it is opened once, and each file is read once."""

import contextlib
import hashlib
import os
import stat
from typing import Iterator, List, Optional, Tuple

from provision.agent.failure import GONE, Failure, again_if_stale, ignoring
from provision.agent.team.manifest import Archive
from provision.agent.team.release import damaged, revision_in

DEFAULT_NAME, JOIN = ".provision", "join"
MAX_ARCHIVE_BYTES = 128 * 1024 * 1024


class ReleaseFolder:
    def __init__(self, path: str, descriptor: int) -> None:
        self.path, self.descriptor, self.status = path, descriptor, os.fstat(descriptor)

    def names(self) -> List[str]:
        return os.listdir(self.descriptor)

    def lstat(self, name: str) -> Optional[os.stat_result]:
        with ignoring(GONE):
            return os.lstat(name, dir_fd=self.descriptor)
        return None

    def releases(self) -> List[Tuple[int, os.stat_result]]:
        """Each file that has a release's name, whoever put it there. Oldest first."""
        found = [(revision_in(name), self.lstat(name)) for name in self.names() if revision_in(name)]
        return sorted((revision, status) for revision, status in found if status and stat.S_ISREG(status.st_mode))

    def read(self, name: str, limit: int) -> Tuple[bytes, os.stat_result]:
        def read() -> Tuple[bytes, os.stat_result]:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(name, flags, dir_fd=self.descriptor), "rb") as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
                    raise damaged(os.path.join(self.path, name))
                return file.read(limit), status

        try:
            return again_if_stale(read)
        except OSError as error:
            remedy = "ask a maintainer to publish again"
            raise Failure(f"can't read {os.path.join(self.path, name)}: {error.strerror}; {remedy}") from None

    def archive(self, wanted: Archive) -> bytes:
        data, _ = self.read(wanted.file, MAX_ARCHIVE_BYTES)
        if hashlib.sha256(data).hexdigest() != wanted.sha256:
            raise damaged(os.path.join(self.path, wanted.file))
        return data

    def has(self, wanted: Archive) -> bool:
        try:
            return bool(self.archive(wanted))
        except Failure:
            return False


@contextlib.contextmanager
def open_folder(path: str) -> Iterator[ReleaseFolder]:
    try:
        # Opening it also gets past an NFS client's cache of its names.
        descriptor = again_if_stale(lambda: os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
    except OSError as error:
        reason = "it has been replaced by a link" if os.path.islink(path) else error.strerror
        remedy = "check that the storage is mounted, and ask a maintainer"
        raise Failure(f"can't open the team's releases in {path}: {reason}; {remedy}") from None
    try:
        yield ReleaseFolder(path, descriptor)
    finally:
        os.close(descriptor)
