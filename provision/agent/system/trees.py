"""Comparing and copying whole trees."""

import os
from itertools import zip_longest
from typing import Container, Dict, Iterator, Optional, Tuple

from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, SPECIAL, Entry, FileSystem, Metadata, my_groups, under
from provision.agent.system.mounts import mount_table
from provision.agent.view import View

_ACLS = ("system.posix_acl_access", "system.nfs4_acl")


def first_difference(view: View, ours: str, theirs: str, theirs_may_hold_more: bool = False) -> Optional[str]:
    """The first path whose kind, bytes or link target differs between two trees, or None. Modes don't count."""
    for name, entry in view.walk(ours):
        path, other_path = under(ours, name), under(theirs, name)
        other = view.entry(other_path, follow=False)
        if other is None or (other.format, other.target) != (entry.format, entry.target):
            return path
        if entry.kind == FILE and not entry.same_inode(other):
            if not _same_bytes(view.content(path), view.content(other_path)):
                return path
        elif entry.kind == DIRECTORY and not theirs_may_hold_more:
            extra = sorted(set(view.names(other_path)) - set(view.names(path)))
            if extra:
                return os.path.join(other_path, extra[0])
    return None


def first_missing(view: View, ours: str, theirs: str, only: Optional[Container[str]] = None) -> Optional[str]:
    """The first path that `theirs` lacks of those in `ours`, or has as something else."""
    for name, entry in view.walk(ours, only=only):
        if view.kind(under(theirs, name), follow=False) != entry.kind:
            return under(theirs, name)
    return None


def first_clash(view: View, ours: str, theirs: str) -> Optional[str]:
    """Like `first_difference`, but of two folders each may hold names that the other lacks.

    That is not allowed if `theirs` is open to more people than `ours`, or is read-only.
    """
    mine, other = view.entry(ours, follow=False), view.entry(theirs, follow=False)
    if not (mine and other and mine.kind == other.kind == DIRECTORY):
        return first_difference(view, ours, theirs)
    if _grants_more(view, theirs, other, ours, mine) or not view.may(theirs, os.W_OK):
        return first_difference(view, ours, theirs)
    common = sorted(set(view.names(ours)) & set(view.names(theirs)))
    return next(filter(None, (first_difference(view, under(ours, name), under(theirs, name)) for name in common)), None)


def _grants_more(view: View, theirs: str, other: Entry, ours: str, mine: Entry) -> bool:
    """Whether the folder `theirs` grants anyone more than `ours` does."""
    is_same_group = other.gid == mine.gid and all(view.xattrs(theirs).get(a) == view.xattrs(ours).get(a) for a in _ACLS)
    granted = mine.mode if is_same_group else (mine.mode & 0o007) * 0o011
    return bool(other.mode & ~granted & 0o077)


def first_mounted(view: View, ours: str, theirs: str) -> Optional[str]:
    """The first mount within `theirs` at the name of an entry of `ours`. It may be that same entry."""
    top, mounted = view.entry(theirs, follow=False), {mount.point for mount in mount_table()}
    for counterpart in (under(theirs, name) for name, _ in view.walk(ours) if name):
        entry = view.entry(counterpart, follow=False)
        if entry and top and (counterpart in mounted or (entry.kind == DIRECTORY and entry.device != top.device)):
            return counterpart
    return None


def own_attributes(view: View, ours: str, theirs: str) -> Iterator[Tuple[str, int, int]]:
    """The name, mode and group of each entry that has another mode or group in `theirs`."""
    for name, entry in view.walk(ours):
        other = view.entry(under(theirs, name), follow=False)
        if other and entry.kind != LINK and (entry.mode, entry.gid) != (other.mode, other.gid):
            yield name, entry.mode, entry.gid


def _same_bytes(one: Content, other: Content) -> bool:
    return one.size == other.size and all(a == b for a, b in zip_longest(_blocks(one), _blocks(other)))


def _blocks(content: Content) -> Iterator[bytes]:
    """Pieces of one size, however the content was read."""
    rest = b""
    for chunk in content.chunks():
        rest += chunk
        end = len(rest) - len(rest) % 65536
        yield from (rest[start : start + 65536] for start in range(0, end, 65536))
        rest = rest[end:]
    yield rest


def fingerprint(view: View, path: str) -> str:
    """Changes when anything in the tree does, but not when the tree itself is renamed."""
    lines = (
        repr((name, entry.mode, entry.size, entry.mtime_ns, entry.inode, name and entry.ctime_ns)).encode()
        for name, entry in view.walk(path, fresh=True)
    )
    return Content(0, lambda: lines).sha1


def require_movable(
    view: View, path: str, copying: bool, removing: bool = True, only: Optional[Container[str]] = None
) -> None:
    """Fail before anything is changed if the tree can't be copied or then removed."""
    top, mounted = view.entry(path, follow=False), {mount.point for mount in mount_table()}
    for name, entry in view.walk(path, only=only):
        full = under(path, name)
        if copying and entry.kind == SPECIAL:
            raise Failure(f"{full} is a socket, pipe or device, which can't be copied; stop what uses it, or remove it")
        if copying and entry.kind == FILE and not view.may(full, os.R_OK):
            raise Failure(f"{full} can't be read by this account, so {path} was left in place")
        is_folder = entry.kind == DIRECTORY
        if removing and (full in mounted or (is_folder and top and entry.device != top.device)):
            raise Failure(f"{full} is a mounted filesystem, so {path} was left in place; unmount it first")
        is_theirs = removing and is_folder and entry.uid != os.geteuid()
        if is_theirs and not view.may(full, os.W_OK | os.X_OK) and view.names(full):
            raise Failure(f"the folder {full} is read-only for this account, so {path} was left in place")


def copy_tree(files: FileSystem, view: View, source: str, copy: str, only: Optional[Container[str]] = None) -> None:
    """Copy with modes, times, xattrs and hard links, and with owners and groups as far as we may set them."""
    first_names: Dict[Tuple[int, int], str] = {}
    folders = []
    for name, entry in view.walk(source, only=only):
        old, new = under(source, name), under(copy, name)
        metadata = _metadata(files, old, entry)
        if entry.kind == DIRECTORY:
            files.make_directory(new, Metadata(mode=0o700))
            folders.append((new, metadata))
        elif entry.kind == LINK:
            files.make_link(new, entry.target, metadata)
        elif entry.links > 1 and first_names.setdefault((entry.device, entry.inode), new) != new:
            files.make_hard_link(new, first_names[entry.device, entry.inode])
        else:
            files.write_file(new, files.content(old), metadata)
    for folder, metadata in reversed(folders):
        files.sync_folder(folder)
        files.set_metadata(folder, metadata)


def _metadata(files: FileSystem, path: str, entry: Entry) -> Metadata:
    is_root = os.geteuid() == 0
    keeps_group = is_root or entry.gid in my_groups()
    # Another group must not inherit what the old one was allowed.
    mode = entry.mode if keeps_group else entry.mode & ~0o2070 | (entry.mode & 0o007) << 3
    xattrs = None if entry.kind == LINK else files.xattrs(path)
    uid, gid = entry.uid if is_root else None, entry.gid if keeps_group else None
    return Metadata(mode, uid, gid, entry.atime_ns, entry.mtime_ns, xattrs)


def make_writable(files: FileSystem, view: View, path: str) -> None:
    """Let us empty our own read-only folders, which Go and conda leave."""
    for name, entry in view.walk(path):
        if entry.kind == DIRECTORY and entry.mode & 0o700 != 0o700 and entry.uid == os.geteuid():
            files.set_metadata(under(path, name), Metadata(mode=entry.mode | 0o700))


def discard(files: FileSystem, view: View, path: str) -> None:
    """Remove a tree that we made."""
    make_writable(files, view, path)
    files.remove_tree(path, may_stop=False)  # this is how a cancelled run cleans up
