"""Bypasses the NFS client's caches, which can hide another machine's changes for up to a minute.

Opening a file makes the client ask the server for its attributes. Opening a folder does the same for the names in it,
the missing ones too. It also mounts an idle automount, of which `lstat` shows only a placeholder.
"""

import errno
import os
import stat
from typing import Dict, Optional, Set

from provision.agent.failure import ignoring
from provision.agent.system.mounts import mount_table

_MAX_REMEMBERED = 10000


class NfsCache:
    """Opens each path once between two calls of `expire`, as every open is a call to the server."""

    def __init__(self) -> None:
        self._opened: Set[str] = set()
        self._listed: Set[str] = set()
        self._must_open: Dict[int, bool] = {}

    def expire(self, path: Optional[str] = None) -> None:
        """Another machine may have changed `path`; without one, anything."""
        if path is None:
            self._opened, self._listed = set(), set()
        else:
            self._opened -= {path, os.path.dirname(path)}
            self._listed.discard(os.path.dirname(path))

    def listed(self, folder: str) -> None:
        """A walk takes the attributes that came with the listing, and doesn't open each file."""
        self._remember(folder)
        self._listed.add(folder)

    def written(self, path: str) -> None:
        """The client has just made this file, so what it knows of it is as new as an open would make it."""
        self._remember(path)

    def lstat(self, path: str, always: bool = False) -> os.stat_result:
        """With `always`, opens it even if it was opened before, and on any kind of filesystem."""
        folder = path.rpartition("/")[0] or "/"  # much quicker than `dirname`, and the same for a resolved path
        if folder not in self._opened:
            self._open(folder, os.O_DIRECTORY)
        found = os.lstat(path)
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
            return found
        if always or (path not in self._opened and folder not in self._listed and self._needs_opening(found.st_dev)):
            return self._open(path, os.O_NOFOLLOW) or os.lstat(path)
        return found

    def _open(self, path: str, flags: int) -> Optional[os.stat_result]:
        """None for what we may not read, and for what has just become a link."""
        self._remember(path)
        with ignoring((errno.EACCES, errno.EPERM, errno.EAGAIN, errno.ELOOP)):
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags)
            try:
                return os.fstat(descriptor)
            finally:
                os.close(descriptor)
        return None

    def _remember(self, path: str) -> None:
        if len(self._opened) > _MAX_REMEMBERED:
            self.expire()
        self._opened.add(path)

    def _needs_opening(self, device: int) -> bool:
        if device not in self._must_open:
            kinds = (mount.kind for mount in mount_table() if mount.device == device)
            self._must_open[device] = any(kind.startswith(("nfs", "autofs")) for kind in kinds)
        return self._must_open[device]
