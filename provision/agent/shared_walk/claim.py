"""Who walks an area now. Each contender adds a file and then looks for the others', so nobody ever has to remove a
teammate's file, which a sticky folder would forbid. If two still walk at once, that only costs a walk."""

import contextlib
import os
import stat
import time
from typing import Iterator, Optional, Set

from provision.agent.filesystem import Metadata
from provision.agent.schedules.status_dir import opened_folder
from provision.agent.shared_walk.area import SharedArea
from provision.agent.system.disk import create_file
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.locks import has_exited, new_holder
from provision.agent.tools.walk.folders import forget_cached_names
from provision.agent.view import user_name

EXPIRY_SECONDS = 120
_REFRESH_SECONDS = 15
_LITTER_SECONDS = 86400
_MAX_CLAIMS = 200


class WalkClaim:
    def __init__(self, area: SharedArea, heartbeat: Heartbeat) -> None:
        self._folder, self._heartbeat = area.status_dir, heartbeat
        self._prefix = f".walking.{area.key}.{area.rules}."
        self._name = self._prefix + new_holder()
        self._descriptor: Optional[int] = None
        self._refreshed = 0.0
        self._server_ahead: Optional[float] = None  # of our monotonic clock

    def take(self, ignoring: Set[str]) -> Set[str]:
        """Returns who is walking, but for those in `ignoring`. If that is nobody, the claim is ours."""
        with opened_folder(self._folder) as folder:
            # The first time, our own file has to tell the server's time.
            walkers = set() if self._server_ahead is None else set(self._walkers(folder)) - ignoring
            if not walkers:
                self._descriptor = create_file(self._name, [], Metadata(mode=0o644), folder)
                self._heartbeat.on_beat.append(self._refresh)
                self._server_ahead = os.fstat(self._descriptor).st_mtime - time.monotonic()
                walkers = set(self._walkers(folder)) - ignoring
        if walkers:
            self.release()
        return walkers

    def release(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            self._heartbeat.on_beat.remove(self._refresh)
            with contextlib.suppress(OSError):
                os.close(descriptor)
                with opened_folder(self._folder) as folder:
                    os.unlink(self._name, dir_fd=folder)

    def _refresh(self) -> None:
        descriptor = self._descriptor
        if descriptor is not None and time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            self._refreshed = time.monotonic()
            with contextlib.suppress(OSError):
                os.utime(descriptor)

    def _walkers(self, folder: int) -> Iterator[str]:
        forget_cached_names(folder)
        names = [name for name in os.listdir(folder) if name.startswith(self._prefix) and name != self._name]
        for name in names[:_MAX_CLAIMS]:
            with contextlib.suppress(OSError):
                # Only opening it gets past an NFS client's cache.
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                try:
                    found = os.fstat(descriptor)
                finally:
                    os.close(descriptor)
                age = time.monotonic() + (self._server_ahead or 0) - found.st_mtime
                if age > _LITTER_SECONDS or has_exited(name[len(self._prefix) :]):
                    os.unlink(name, dir_fd=folder)
                elif abs(age) < EXPIRY_SECONDS and stat.S_ISREG(found.st_mode):
                    yield user_name(found.st_uid)
