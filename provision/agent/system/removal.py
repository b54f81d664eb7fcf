"""Removes a tree entry by entry, and reports what had to stay.

An NFS client doesn't remove a file that one of its programs holds open. It renames it to `.nfsXXXX` until that program
ends. Until then the folder can't be removed.
"""

import contextlib
import errno
import os
import re
import time
from typing import Callable, Dict, List, Optional, Tuple

from provision.agent.failure import Failure, ignoring
from provision.agent.filesystem import DIRECTORY, FileSystem, Keep, Remains
from provision.agent.system.mounts import mount_table

# As Linux, macOS and we name them.
_PLACEHOLDER = re.compile(
    r"\.nfs[0-9a-f]{24}|\.nfs\.[0-9a-f]{8}\.[0-9a-f]{4,}|\..*\.provision-open-[0-9a-f]{8}", re.DOTALL
)
_NOT_EMPTY = (errno.ENOTEMPTY, errno.EEXIST)
_CLOSING_SECONDS = 0.1  # the client releases a file a moment after its last close


def is_placeholder(name: str) -> bool:
    """Whether it stands for something that was removed while it was open."""
    return bool(_PLACEHOLDER.fullmatch(name))


def has_placeholder(path: str) -> bool:
    return any(map(is_placeholder, path.split("/")))


def remove_entries(
    files: FileSystem, path: str, keep: Optional[Keep], checkpoint: Callable[[str], None] = lambda path: None
) -> Remains:
    """`keep` sees each entry as the file server has it, just before it would be removed."""
    remains, top = Remains([], []), files.entry(path)
    mounted = {mount.point for mount in mount_table()} if top and top.kind == DIRECTORY else set()
    stuck: Dict[str, None] = {}  # deepest first
    # Each path, its folder's removed files by inode, and its own once it has been emptied.
    pending: List[Tuple[str, Dict[int, str], Optional[Dict[int, str]]]] = [(path, {}, None)]
    while top and pending:
        current, siblings, removed = pending.pop()
        checkpoint(current)
        if removed is not None:
            if not _remove_folder(files, current):
                _note_remains(files, current, removed, stuck, remains)
            continue
        entry = files.fresh_entry(current) if keep else files.entry(current)
        if entry is None:
            continue
        if keep and keep(current, entry):
            remains.kept.append(current)
            stuck[current] = None
        elif entry.kind != DIRECTORY:
            siblings[entry.inode] = current
            with ignoring((errno.EBUSY,) if is_placeholder(os.path.basename(current)) else ()):
                files.remove(current)
        elif entry.device != top.device or current in mounted:
            raise Failure(f"{current} is a mounted filesystem, so it was not removed; unmount it first")
        else:
            removed = {}
            pending.append((current, siblings, removed))
            with contextlib.suppress(FileNotFoundError):
                pending += [(os.path.join(current, name), removed, None) for name in files.names(current)]
    if stuck and not remains.kept:
        time.sleep(_CLOSING_SECONDS)
        if all(_remove_folder(files, folder) for folder in stuck):
            return Remains([], [])
    return remains


def _remove_folder(files: FileSystem, folder: str) -> bool:
    with ignoring(_NOT_EMPTY):
        files.remove(folder)
        return True
    return False


def _note_remains(
    files: FileSystem, folder: str, removed: Dict[int, str], stuck: Dict[str, None], remains: Remains
) -> None:
    for name in files.names(folder):
        path = os.path.join(folder, name)
        entry = files.entry(path)
        if entry and path not in stuck:
            (remains.open if is_placeholder(name) else remains.kept).append(removed.get(entry.inode, path))
    stuck[folder] = None
