"""The files that this account's programs on this machine can still write to."""

import contextlib
import os
import re
from typing import Dict, List, Set, Tuple

from provision.agent.filesystem import is_within

_SHARED_MAP = re.compile(rb"(?m)^\S+ .w.s \S+ \S+ (\d+) +(/.*)$")


class OpenForWriting:
    """Compares names first, because a stat of a file on a dead mount would block."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._inodes: Set[int] = set()
        self._named: Set[Tuple[str, int]] = set()
        self._elsewhere: Dict[str, List[str]] = {}  # descriptors by file name; they may have come by another mount
        for process in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
            with contextlib.suppress(OSError):
                for number in os.listdir(f"/proc/{process}/fd"):
                    with contextlib.suppress(OSError):
                        self._add(f"/proc/{process}/fd/{number}")
                with open(f"/proc/{process}/maps", "rb") as maps:
                    found = _SHARED_MAP.findall(maps.read())
                self._named.update((_file_name(os.fsdecode(path)), int(inode)) for inode, path in found)

    def _add(self, link: str) -> None:
        if os.lstat(link).st_mode & 0o200:
            path = os.readlink(link)
            if is_within(path, self._source):
                self._inodes.add(os.stat(link).st_ino)
            else:
                self._elsewhere.setdefault(_file_name(path), []).append(link)

    def is_open(self, path: str, inode: int) -> bool:
        """`path` has the name under which a program would have opened the file."""
        name = os.path.basename(path)
        for link in self._elsewhere.pop(name, []):
            with contextlib.suppress(OSError):
                self._named.add((name, os.stat(link).st_ino))
        return inode in self._inodes or (name, inode) in self._named


def _file_name(path: str) -> str:
    return re.sub(r" \(deleted\)\Z", "", os.path.basename(path))
