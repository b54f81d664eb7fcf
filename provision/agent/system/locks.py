"""A lock that works across machines: a folder beside the file, with one entry that names its holder.

`mkdir` is atomic on network filesystems, where flock often reaches one node only.
"""

import contextlib
import errno
import functools
import os
import time
from typing import List, Optional, Tuple

from provision.agent.failure import GONE, Failure, ignoring
from provision.agent.filesystem import beside
from provision.agent.system.heartbeat import Heartbeat

EXPIRY_SECONDS = 60  # a holder refreshes its lock on every heartbeat
UNCLAIMED_SECONDS = 2  # between making the folder and naming the holder
MAX_WAIT_SECONDS = 3600


class Lock:
    def __init__(self, path: str, heartbeat: Heartbeat) -> None:
        self._path = path
        self._heartbeat = heartbeat
        self.folder = beside(path, "lock")
        self.holder = new_holder()

    def acquire(self) -> None:
        started, pause = time.monotonic(), 0.001
        while not self._try():
            self._heartbeat.checkpoint(self.folder)
            if self.clear_if_dead():
                continue
            waited = time.monotonic() - started
            if waited > MAX_WAIT_SECONDS:
                raise Failure(f"{self._path} is still locked by another run; if there is none, remove {self.folder}")
            if waited > 1:
                self._heartbeat.show(f"waiting for another run's lock on {self._path}")
            time.sleep(pause * (1 + os.urandom(1)[0] / 256))
            pause = min(pause * 2, 0.1)
        self._heartbeat.on_beat.append(self._refresh)

    def release(self) -> None:
        self._heartbeat.on_beat.remove(self._refresh)
        self._remove(self.holder)

    def confirm(self) -> None:
        """Fail if we stalled for so long that another run took the lock over."""
        holders: List[str] = []
        with ignoring(GONE):
            holders = self._read_state()[1]
        if self.holder not in holders:
            raise Failure(f"{self._path}: another run took over our lock while we were stalled; run again")

    def _try(self) -> bool:
        mode = 0o700
        # Whoever may edit the file must be able to clear the lock if we die.
        with contextlib.suppress(OSError):
            mode |= os.stat(os.path.dirname(self.folder)).st_mode & 0o777
        try:
            os.mkdir(self.folder, mode)
        except FileExistsError:
            return False
        try:
            descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                with contextlib.suppress(OSError):
                    if os.fstat(descriptor).st_mode & 0o777 != mode:
                        os.fchmod(descriptor, mode)
                os.close(os.open(self.holder, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600, dir_fd=descriptor))
                if os.listdir(descriptor) == [self.holder]:
                    return True
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno not in GONE:
                self._remove(self.holder)
                raise
        self._remove(self.holder)
        return False

    def clear_if_unclaimed(self) -> None:
        """Safe at any time: a run that is about to add its name to the folder finds it gone, and starts again."""
        with contextlib.suppress(OSError):
            os.rmdir(self.folder)

    def clear_if_dead(self) -> bool:
        """Remove the lock if its holder is gone, and say whether it is worth trying again."""
        try:
            touched, holders = self._read_state()
        except OSError as error:
            if error.errno in (errno.ENOTDIR, errno.ELOOP):
                raise Failure(f"{self.folder} is in the way of the lock on {self._path}; remove it") from None
            if error.errno not in GONE:
                raise
            return True
        if not (holders and all(map(has_exited, holders))):
            now = self._server_time()
            if now is None or now - touched <= (EXPIRY_SECONDS if holders else UNCLAIMED_SECONDS):
                return False
        return all(self._remove(holder) for holder in holders or [self.holder])

    def _read_state(self) -> Tuple[float, List[str]]:
        """The last heartbeat and the holders, both of one lock. Opening it gets past an NFS client's cache."""
        try:
            descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except PermissionError:
            return os.lstat(self.folder).st_mtime, []
        try:
            return os.fstat(descriptor).st_mtime, os.listdir(descriptor)
        finally:
            os.close(descriptor)

    def _server_time(self) -> Optional[float]:
        """The file server's clock, which stamped the lock. Ours may be hours off."""
        probe = beside(self._path, "clock")
        with ignoring((*GONE, errno.EACCES, errno.EPERM)):
            with contextlib.suppress(FileExistsError):
                os.mkdir(probe)
            now = os.lstat(probe).st_mtime
            os.rmdir(probe)
            return now
        return None

    def _refresh(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.folder, follow_symlinks=False)

    def _remove(self, holder: str) -> bool:
        with contextlib.suppress(OSError):
            os.unlink(os.path.join(self.folder, holder))
        try:
            os.rmdir(self.folder)
        except OSError as error:
            return error.errno in GONE
        return True


@functools.lru_cache(maxsize=None)
def _machine() -> str:
    """Identifies our process id namespace. The host name is not enough, as containers can share it."""
    name = os.uname().nodename.replace("/", "_")
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return f"{name}.{file.read(8)}.{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return name


def new_holder() -> str:
    """A name for this process that is never used again, and from which `has_exited` can tell that it is gone."""
    return f"{_machine()}@{os.getpid()}@{os.urandom(4).hex()}"


def process_mark(pid: int) -> str:
    """Identifies a running process even if its id is reused later. Empty if it is gone, or without /proc."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        return "" if fields[0] == b"Z" else f"{_machine()}@{pid}@{int(fields[19])}"
    except (OSError, IndexError, ValueError):
        return ""


def has_exited(holder: str) -> bool:
    parts = holder.rsplit("@", 2)
    if len(parts) != 3 or parts[0] != _machine() or not parts[1].isdigit():
        return False
    try:
        os.kill(int(parts[1]), 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
