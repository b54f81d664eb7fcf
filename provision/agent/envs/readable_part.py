"""A snapshot for others to read holds the content only of what they could read for themselves."""

import functools
import os
from typing import List

from provision.agent.envs.model import CapturedClone, FileState, SnapshotArchive
from provision.agent.filesystem import ACCESS_ACL, Metadata, is_within
from provision.agent.system.acl import group_access
from provision.agent.view import View


class _Readers:
    def __init__(self, access: Metadata, place: str, view: View) -> None:
        self._mode, self._gid = access.mode or 0, os.getegid() if access.gid is None else access.gid
        self._place, self._view = place, view
        self._can_enter = functools.lru_cache(maxsize=None)(self._enters)

    def can_read(self, path: str) -> bool:
        return self._can_enter(os.path.dirname(path)) and self._has(path, 4)

    def _enters(self, folder: str) -> bool:
        """Whoever reaches the snapshot has passed the folders above it."""
        return is_within(self._place, folder) or (self._can_enter(os.path.dirname(folder)) and self._has(folder, 1))

    def _has(self, path: str, bit: int) -> bool:
        try:
            entry = self._view.entry(path)
            group = entry and group_access(self._gid, entry.mode, entry.gid, self._view.xattrs(path).get(ACCESS_ACL))
        except OSError:
            return False
        needs_group, needs_others = self._mode & 0o040, self._mode & 0o004
        return bool(entry and (not needs_group or (group or 0) & bit) and (not needs_others or entry.mode & bit))

    def files(self, top: str, files: List[FileState]) -> List[FileState]:
        return [
            file._replace(kept=False, sha256="", portable="", redacted=False)
            if file.kept and not self.can_read(os.path.join(top, file.path))
            else file
            for file in files
        ]

    def clone(self, clone: CapturedClone) -> CapturedClone:
        files = self.files(clone.path, clone.files)
        has_history = self.can_read(f"{clone.path}/.git")
        clone = clone._replace(files=files, patch=clone.patch if has_history and files == clone.files else "")
        return clone if has_history else clone._replace(subject="", unpushed=[], bundle="", recent=[])


def readable_part(archive: SnapshotArchive, access: Metadata, view: View) -> SnapshotArchive:
    """For a snapshot of a live env that is stored beside it with this `access`. Names stay, so that it compares."""
    snapshot = archive.snapshot
    readers, prefix = _Readers(access, os.path.dirname(snapshot.prefix), view), snapshot.prefix
    pip = [one if readers.files(prefix, one.files) == one.files else one._replace(files=[]) for one in snapshot.pip]
    files, hooks = readers.files(prefix, snapshot.files), readers.files(prefix, snapshot.hooks)
    clones = list(map(readers.clone, snapshot.clones))
    return archive._replace(snapshot=snapshot._replace(pip=pip, files=files, hooks=hooks, clones=clones))
