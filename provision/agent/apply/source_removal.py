"""Removes the source of a move, except files that were written after their copy was checked or are open for writing."""

import os
from typing import Dict, List, Optional, Set, Tuple

from provision.agent.failure import Failure, and_more
from provision.agent.filesystem import DIRECTORY, Entry, FileSystem, Leftover
from provision.agent.system.open_files import OpenForWriting
from provision.agent.system.removal import is_placeholder
from provision.agent.system.trees import first_difference, make_writable
from provision.agent.view import View


def remove_source(files: FileSystem, view: View, source: str, name: str, copy: str, since: int) -> None:
    """`source` is the hidden name of what was called `name`.

    Files that changed at or after `since`, by the clock of the source's filesystem, are first compared with `copy`.
    """
    remains = SourceRemoval(files, view, source, name, copy, since)
    if remains.changed:
        raise Failure(remains.keep_visibly())
    if remains.in_use:
        is_written = bool(remains.written)
        in_use = [name + path[len(source) :] for path in remains.in_use]
        files.set_aside(source, Leftover(name, in_use, copy if is_written else "", since if is_written else 0))


class SourceRemoval:
    """The constructor removes all that is safe to remove. With no `copy`, that is only NFS's `.nfsXXXX` files."""

    def __init__(self, files: FileSystem, view: View, source: str, name: str, copy: str, since: int) -> None:
        self._files, self._view, self._source, self._copy, self._since = files, view, source, copy, since
        self._name = name
        self._writers: Optional[OpenForWriting] = None
        self._verified: Dict[int, Tuple[int, int]] = {}  # removing one hard link moves the others' change time
        self.written: Set[str] = set()
        make_writable(files, view, source)
        remains = files.remove_unchanged(source, self._keep)
        self.changed = [path for path in remains.kept if path not in self.written]
        self.in_use: List[str] = [*sorted(self.written), *remains.open]

    def _keep(self, path: str, entry: Entry) -> bool:
        if entry.kind == DIRECTORY or is_placeholder(os.path.basename(path)):
            return False
        self._writers = self._writers or OpenForWriting(self._source)
        if self._writers.is_open(self._name if path == self._source else path, entry.inode):
            self.written.add(path)
            return True
        if not self._copy:
            return True  # made by a program whose working folder this is
        stamp = (entry.size, entry.mtime_ns)
        may_have_changed = entry.ctime_ns >= self._since and self._verified.get(entry.inode) != stamp
        if may_have_changed and first_difference(self._view, path, self._copy + path[len(self._source) :]):
            return True
        if entry.links > 1:
            self._verified[entry.inode] = stamp
        return False

    def keep_visibly(self) -> str:
        """Gives the changed files a name that is not hidden, and returns a message about it."""
        name = self._name
        shown = f"{name}.changed-{os.urandom(4).hex()}"
        self._files.rename(self._source, shown)
        inner = self.changed[0][len(self._source) :]
        more = and_more(len(self.changed))
        if not self._copy:
            return f"a program made {name}{inner}{more} after {name} was removed; it was kept as {shown}{inner}"
        return (
            f"{name}{inner}{more} changed after it was copied to {self._copy}. Both versions were kept: "
            f"compare {shown}{inner} with {self._copy}{inner}, then remove {shown}"
        )
