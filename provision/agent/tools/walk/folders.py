"""Folders held by descriptor. Below a root, no link is ever followed."""

import contextlib
import errno
import operator
import os
import stat
import sys
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

from provision.agent.system.mounts import mount_table

# conda builds Python against a C library so old that the flag has no name, though every kernel in use has it.
_IS_USUAL_LINUX = sys.platform == "linux" and not os.uname().machine.startswith(("alpha", "parisc", "sparc"))
O_PATH: int = getattr(os, "O_PATH", 0o10000000 if _IS_USUAL_LINUX else 0)
HAS_PROC = bool(O_PATH) and hasattr(os, "getxattr") and os.path.isdir("/proc/self/fd")

_TO_READ = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_TO_PASS = _TO_READ | O_PATH
_NAME = operator.attrgetter("name")


class Root(NamedTuple):
    """Holds no device number, since those differ between nodes."""

    path: str  # resolved
    inode: int


class Folder:
    """Closes itself when the last piece of work that needs it is done."""

    def __init__(self, root: int, path: str, device: int, descriptor: int, registry: Set[int]) -> None:
        self.root = root  # an index into the walk's roots
        self.path = path  # relative to the root, which itself is ""
        self.device = device  # the root's
        self.descriptor, self._registry = descriptor, registry
        registry.add(descriptor)

    def __del__(self) -> None:
        self._registry.discard(self.descriptor)
        os.close(self.descriptor)

    def path_of(self, name: str) -> str:
        return joined(self.path, name)

    def lstat(self, name: str) -> os.stat_result:
        return os.lstat(name, dir_fd=self.descriptor)

    def enter(self) -> bool:
        """Make it the working directory, where a bare name is the quickest way to an entry."""
        try:
            os.fchdir(self.descriptor)
        except OSError:
            return False
        return True

    def names(self) -> Iterator[str]:
        """Read as they are needed, so that a folder with millions of names costs no memory."""
        if sys.version_info[:2] > (3, 6):
            return map(_NAME, os.scandir(self.descriptor))
        if HAS_PROC:
            return map(_NAME, os.scandir(f"/proc/self/fd/{self.descriptor}"))
        return iter(os.listdir(self.descriptor))

    def crosses_at(self, name: str) -> bool:
        """Whether opening this subfolder leads to another filesystem."""
        with contextlib.suppress(OSError):
            descriptor = os.open(name, _TO_PASS, dir_fd=self.descriptor)
            try:
                return os.fstat(descriptor).st_dev != self.device
            finally:
                os.close(descriptor)
        return False

    def xattr(self, name: str, attribute: str) -> Optional[bytes]:
        if not HAS_PROC:
            return None
        try:
            return os.getxattr(f"/proc/self/fd/{self.descriptor}/{name}", attribute, follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENODATA, errno.ENOTSUP):
                return None
            raise


def joined(folder: str, name: str) -> str:
    """A root's own entry goes by the name "." in the folder ""."""
    return folder if name == "." else f"{folder}/{name}" if folder else name


def forget_cached_names(folder: int) -> None:
    """An NFS client then lists the folder again, which also renews its entries' attributes, many to a call."""
    if hasattr(os, "posix_fadvise"):
        with contextlib.suppress(OSError):
            os.posix_fadvise(folder, 0, 0, os.POSIX_FADV_DONTNEED)


def is_gone(error: OSError) -> bool:
    """Whether the entry was removed, or swapped for something else, since we saw it."""
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ESTALE)


class Opener:
    def __init__(self, roots: Sequence[Sequence[Any]]) -> None:
        self.roots = [Root(*root) for root in roots]
        self.open_descriptors: Set[int] = set()
        self._tops: List[Optional[Folder]] = [None] * len(roots)
        self._kinds: Dict[int, str] = {}  # of filesystem, by device
        starts = tuple(root.path.rstrip("/") + "/" for root in self.roots)
        self._mount_points = {mount.point for mount in mount_table() if mount.point.startswith(starts)}

    def full_path(self, root: int, path: str) -> str:
        return os.path.join(self.roots[root].path, path) if path else self.roots[root].path

    def is_nfs(self, folder: Folder) -> bool:
        return self._kind(folder).startswith("nfs")

    def _kind(self, folder: Folder) -> str:
        if folder.device not in self._kinds:
            kinds = (mount.kind for mount in mount_table() if mount.device == folder.device)
            self._kinds[folder.device] = next(kinds, "")
        return self._kinds[folder.device]

    def is_mount(self, folder: Folder, name: str, found: os.stat_result) -> bool:
        """Device numbers don't always tell: a bind mount has its source's, and a file on an overlay its layer's."""
        if found.st_dev != folder.device and (stat.S_ISDIR(found.st_mode) or not HAS_PROC):
            return True
        if name == ".":
            return False
        if self._mount_points and self.full_path(folder.root, folder.path_of(name)) in self._mount_points:
            return True
        if stat.S_ISDIR(found.st_mode) and self.is_nfs(folder):
            return folder.crosses_at(name)  # the server's other filesystems are mounted only when they are opened
        return self._kind(folder) == "autofs"

    def fresh_names(self, folder: Folder) -> Iterator[str]:
        if self.is_nfs(folder):
            forget_cached_names(folder.descriptor)
        return folder.names()

    def child(self, parent: Folder, name: str, to_read: bool = True) -> Folder:
        descriptor = os.open(name, _TO_READ if to_read else _TO_PASS, dir_fd=parent.descriptor)
        return Folder(parent.root, parent.path_of(name), parent.device, descriptor, self.open_descriptors)

    def by_path(self, root: int, path: str, to_read: bool = True) -> Folder:
        """One name at a time, so that neither a link nor the path's length matters."""
        folder = self._top(root)
        *above, last = path.split("/") if path else ["."]
        for name in above:
            folder = self.child(folder, name, to_read=False)
        return self.child(folder, last, to_read)

    def on_same_filesystem(self, root: int, path: str) -> Folder:
        """For a path that somebody else has named. Raises OSError unless a walk would come to that folder."""
        folder = self._top(root)
        for name in filter(None, path.split("/")):
            if self.is_mount(folder, name, folder.lstat(name)):
                raise OSError(errno.EXDEV, "it is on another filesystem", self.full_path(root, path))
            folder = self.child(folder, name, to_read=False)
        return folder

    def _top(self, root: int) -> Folder:
        top = self._tops[root]
        if top is None:
            path, inode = self.roots[root]
            descriptor = os.open(path, _TO_PASS)
            found = os.fstat(descriptor)
            top = Folder(root, "", found.st_dev, descriptor, self.open_descriptors)
            if found.st_ino != inode or not stat.S_ISDIR(found.st_mode):
                raise OSError(errno.ESTALE, "it is no longer the same folder", path)
            if len(self.roots) <= 8:  # more would use too many descriptors
                self._tops[root] = top
        return top
