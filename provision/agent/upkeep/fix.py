"""Changing one entry's group and mode, only if it still is the entry that was seen."""

import contextlib
import errno
import os
import stat
from typing import Any, Iterator, List, NamedTuple, Optional, Tuple

from provision.agent.system.acl import ATTRIBUTE
from provision.agent.tools.walk.folders import HAS_PROC, O_PATH, Folder, Opener, joined

_TO_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class Fix(NamedTuple):
    root: int
    folder: str
    name: str
    inode: int
    links: int
    uid: int
    old_mode: int  # with the entry's type
    old_gid: int
    old_acl: str  # in hex; empty if there is none
    new_mode: int
    new_gid: int
    new_acl: str

    @property
    def path(self) -> str:
        return joined(self.folder, self.name)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.old_mode)

    @property
    def opens_folder(self) -> bool:
        """Whether its owner can enter it only afterwards."""
        return self.is_folder and self.old_mode & 0o500 != 0o500 == self.new_mode & 0o500

    @property
    def detail(self) -> str:
        """Group ids are left for the coordinator to name."""
        parts = [f"group {self.old_gid} -> {self.new_gid}"] if self.old_gid != self.new_gid else []
        if self.old_mode != self.new_mode:
            parts.append(f"mode {self.old_mode & 0o7777:04o} -> {self.new_mode & 0o7777:04o}")
        return ", ".join([*parts, "ACL"] if self.old_acl != self.new_acl else parts)


class Handle:
    """An entry pinned by descriptor, so that swapping its name for a link can't redirect a change."""

    def __init__(self, folder: Folder, name: str, is_link: bool = False, is_nfs: bool = False) -> None:
        self._folder, self._name = folder, name
        self._descriptor: Optional[int] = None
        if not is_link and (is_nfs or not HAS_PROC):
            # Only a real open makes NFS ask the server. A mode from its cache could undo another machine's chmod.
            with contextlib.suppress(*[OSError] if HAS_PROC else []):
                self._descriptor = os.open(name, _TO_READ, dir_fd=folder.descriptor)
        if HAS_PROC and self._descriptor is None:
            self._descriptor = os.open(name, O_PATH | os.O_NOFOLLOW, dir_fd=folder.descriptor)
        self._target: Any = f"/proc/self/fd/{self._descriptor}" if HAS_PROC else self._descriptor

    def __enter__(self) -> "Handle":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def stat(self) -> os.stat_result:
        return self._folder.lstat(self._name) if self._descriptor is None else os.fstat(self._descriptor)

    def acl(self) -> str:
        try:
            return os.getxattr(self._target, ATTRIBUTE).hex() if HAS_PROC else ""
        except OSError as error:
            if error.errno in (errno.ENODATA, errno.ENOTSUP):
                return ""
            raise

    def set_group(self, gid: int) -> None:
        if self._descriptor is None:
            os.chown(self._name, -1, gid, dir_fd=self._folder.descriptor, follow_symlinks=False)
        else:
            os.chown(self._target, -1, gid)

    def set_access(self, mode: int, acl: str) -> None:
        if acl:
            os.setxattr(self._target, ATTRIBUTE, bytes.fromhex(acl))
        if not stat.S_ISLNK(mode):
            os.chmod(self._target, stat.S_IMODE(mode))


class HandleOpener:
    """Opens the folders of fixes that come in walk order, where most are the same as, or next to, the last."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._last: Optional[Folder] = None
        self._above: Optional[Folder] = None

    def handle(self, fix: Fix) -> Handle:
        if not _is_at(self._last, fix.root, fix.folder):
            above, _, name = fix.folder.rpartition("/")
            if not _is_at(self._above, fix.root, above):
                self._above = self._opener.by_path(fix.root, above, to_read=False)
            assert self._above
            self._last = self._opener.child(self._above, name or ".", to_read=False)
        assert self._last
        return Handle(self._last, fix.name, stat.S_ISLNK(fix.old_mode), self._opener.is_nfs(self._last))


def _is_at(folder: Optional[Folder], root: int, path: str) -> bool:
    return folder is not None and folder.path == path and folder.root == root


def in_batches(fixes: List[Any], size: int = 24) -> Iterator[Tuple[Any, ...]]:
    """Small enough that many threads can share them."""
    return (tuple(fixes[start : start + size]) for start in range(0, len(fixes), size))
