"""What is refused before a change, including what the kernel would refuse, so a preview fails where the run does."""

import errno
import os
import stat
from typing import List, Optional, Tuple

from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Entry, FileSystem, Metadata, my_groups, os_error
from provision.agent.journal.recorder import MAX_UNDO_BYTES, MAX_UNDO_ENTRIES
from provision.agent.system import same_storage
from provision.agent.system.mounts import mount_table
from provision.agent.system.removal import has_placeholder
from provision.agent.view import View, group_name, user_name


def require_writable_folder(files: FileSystem, path: str) -> None:
    """Fails unless this account may create, replace or remove the name `path`."""
    folder = os.path.dirname(path)
    parent, entry = files.entry(folder), files.entry(path)
    if parent is None:
        raise Failure(f"the folder {folder} does not exist; make it first")
    if parent.kind != DIRECTORY:
        raise os_error(errno.ENOTDIR, folder)
    if not files.may(folder, os.W_OK | os.X_OK):
        raise Failure(f"can't change {path}: the folder {folder} is read-only for this account")
    if entry and parent.mode & stat.S_ISVTX and os.geteuid() not in (0, entry.uid, parent.uid):
        raise Failure(f"can't change {path}: it is {user_name(entry.uid)}'s, in a sticky folder")


def permitted(files: FileSystem, path: str, metadata: Metadata, existing: bool = False) -> Metadata:
    """Returns `metadata`, or fails if this account may not give `path` that owner or group."""
    if os.geteuid() == 0:
        return metadata
    if metadata.uid not in (None, os.geteuid()):
        raise Failure(f"{path}: only root can give it to {user_name(metadata.uid or 0)}")
    parent = None if existing else files.entry(os.path.dirname(path))
    inherited = [parent.gid] if parent and (parent.mode & stat.S_ISGID or os.uname().sysname == "Darwin") else []
    if metadata.gid is not None and metadata.gid not in [*my_groups(), *inherited]:
        raise Failure(f"{path}: can't give it the group {group_name(metadata.gid)}, as this account is not in it")
    return metadata


def refuse_dangling_link(view: View, path: str) -> None:
    """A link into storage that isn't mounted must not turn into a local folder of that name."""
    while view.entry(path) is None and path != os.path.dirname(path):
        link = view.entry(path, follow=False)
        if link and link.kind == LINK and view.entry(path) is None:  # another machine may just have made it
            raise Failure(f"{path} is a link to {link.target}, which does not exist; is that storage mounted?")
        path = os.path.dirname(path)


def refuse_home(files: FileSystem, view: View, path: str, verb: str) -> None:
    if any(same_storage.contains(files, path, home, prove=True) for home in view.real_homes()):
        raise Failure(f"refusing to {verb} {path}, which is or holds the home; is a variable in the path empty?")


def removable_entries(files: FileSystem, view: View, path: str, top: Entry) -> Optional[List[Tuple[str, Entry]]]:
    """The tree's entries, deepest first, or None if it is too large to journal. Fails if one can't be removed."""
    entries: List[Tuple[str, Entry]] = []
    size = 0
    device = (files.entry(os.path.dirname(path)) or top).device
    mounted = {mount.point for mount in mount_table()} if top.kind == DIRECTORY else set()
    for name, entry in view.walk(path):
        full = os.path.join(path, name) if name else path
        if full in mounted or (entry.kind == DIRECTORY and entry.device != device):
            raise Failure(f"{full} is a mounted filesystem, so {path} was not removed; unmount it first")
        if entry.kind == DIRECTORY and not files.may(full, os.W_OK | os.X_OK) and files.names(full):
            raise Failure(f"can't remove {path}: the folder {full} is read-only for this account")
        if size <= MAX_UNDO_BYTES and len(entries) <= MAX_UNDO_ENTRIES and not has_placeholder(name):
            entries.append((full, files.fresh_entry(full) or entry))
            size += entries[-1][1].size if entry.kind == FILE else 0
    return None if size > MAX_UNDO_BYTES or len(entries) > MAX_UNDO_ENTRIES else entries[::-1]
