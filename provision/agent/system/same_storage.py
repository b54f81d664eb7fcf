"""Tells whether two real paths are one place: a bind mount, or an export that is mounted twice, gives a second name.

Device numbers differ between mounts of one export, but inode numbers and change times don't. Where even those differ,
as under some FUSE mounts, only a marker tells; that is a write, so it takes `prove`, and a preview can't use it.
"""

import contextlib
import os
from typing import List, Optional

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FileSystem, is_within
from provision.agent.system.mounts import mount_table, path_in_filesystem


def is_same(files: FileSystem, one: str, other: str, prove: bool = False) -> bool:
    """Whether removing `one` would remove `other`. Two hard links are not the same place."""
    if one == other:
        return True
    ours, theirs = files.entry(one), files.entry(other)
    if ours is None or theirs is None or ours.format != theirs.format:
        return False
    is_one_inode = ours.inode == theirs.inode and (ours.device == theirs.device or _have_same_ctime(files, one, other))
    if ours.kind == DIRECTORY:
        return is_one_inode or (prove and ours.device != theirs.device and files.share_a_marker(one, other))
    if is_one_inode and (ours.links == 1 or {one, other} & {mount.point for mount in mount_table()}):
        return True
    (folder, name), (other_folder, other_name) = os.path.split(one), os.path.split(other)
    return name == other_name and is_same(files, folder, other_folder, prove)


def _have_same_ctime(files: FileSystem, one: str, other: str) -> bool:
    """Reads three times, because a folder that is in use may change between two reads."""
    looks = []
    for path in (one, other, one):
        files.expire(path)
        looks.append(files.fresh_entry(path))
    first, between, last = looks
    return bool(first and between and last and first.ctime_ns <= between.ctime_ns <= last.ctime_ns)


def contains(files: FileSystem, folder: str, path: str, prove: bool = False) -> bool:
    """Whether `path`, which need not exist, is `folder` or lies within it, by any name."""
    if is_within(path, folder):
        return True
    with contextlib.suppress(PermissionError):
        top, entry = files.entry(folder), files.entry(path)
        if top is None or top.kind != DIRECTORY:
            return is_same(files, folder, path, prove)
        while entry is None or entry.kind != DIRECTORY:
            path = os.path.dirname(path)
            entry = files.entry(path)
        # If it is in there, its path from `folder` is a suffix of its path from the top of the filesystem.
        names = [name for name in path_in_filesystem(path).split("/") if name not in ("", ".")]
        ends = (_descend(files, folder, names[start:]) for start in range(len(names) + 1))
        return any(is_same(files, end, path, prove and _have_same_names(files, end, path)) for end in ends if end)
    return False


def overlap(files: FileSystem, one: str, other: str) -> bool:
    """Whether they are one place or one lies within the other, by every means that `files` has."""
    return is_same(files, one, other, True) or contains(files, one, other, True) or contains(files, other, one, True)


def require_apart(files: FileSystem, source: str, to: str) -> None:
    if not overlap(files, source, to):
        return
    if is_same(files, source, to, True):
        raise Failure(
            f"can't move {source} to {to}: they are one place under two names, as the same storage is mounted twice; "
            "choose a destination on other storage"
        )
    raise Failure(f"can't move {source} to {to}: one lies within the other")


def _descend(files: FileSystem, folder: str, names: List[str]) -> Optional[str]:
    for name in names:
        folder = os.path.join(folder, name)
        try:
            entry = files.entry(folder)
        except PermissionError:
            return None
        if entry is None or entry.kind != DIRECTORY:
            return None
    return folder


def _have_same_names(files: FileSystem, one: str, other: str) -> bool:
    """Folders that clearly differ need no marker."""
    try:
        return all(".provision-" in name for name in set(files.names(one)) ^ set(files.names(other)))
    except OSError:
        return False
