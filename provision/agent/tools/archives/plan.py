"""Where each member goes, and which of them differ from what is there. Nothing is written outside the folder."""

import os
import stat
from typing import Dict, List, Optional, Sequence, Tuple

from provision.agent.apply.batch_write import BatchEntry
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, SPECIAL, Entry, Metadata, is_within
from provision.agent.modes import Mode
from provision.agent.steps import Attrs
from provision.agent.tools.archives.reading import Member
from provision.agent.view import View


class Plan:
    def __init__(
        self, view: View, dest: str, members: Sequence[Tuple[str, Member]], attrs: Attrs, keep_newer: bool
    ) -> None:
        self._view, self._attrs, self._keep_newer = view, attrs, keep_newer
        self._dest = view.resolve(dest, to_write=True)
        self._folders = {"": self._dest}
        self._wanted: Dict[str, Member] = {}
        for name, member in members:
            self._want(name, member)
        self.entries: Dict[str, BatchEntry] = {}  # each folder before its contents
        self.adjustments: List[Tuple[str, Attrs]] = []  # for entries of which only the attributes may differ
        self._by_name: Dict[str, str] = {}
        for path, member in self._wanted.items():
            self._compare(path, member)

    def _want(self, name: str, member: Member) -> None:
        if member.kind == DIRECTORY:
            path = self._folder(name)
            if path != self._dest:
                self._wanted[path] = member
            return
        path = os.path.join(self._folder(os.path.dirname(name)), os.path.basename(name))
        if path in self._wanted and self._wanted[path].kind == DIRECTORY:
            raise Failure(f"it holds {name} both as a folder and as a {member.kind}")
        self._wanted[path] = member

    def _folder(self, name: str) -> str:
        if name not in self._folders:
            path = os.path.join(self._folder(os.path.dirname(name)), os.path.basename(name))
            if path in self._wanted and self._wanted[path].kind != DIRECTORY:
                raise Failure(f"it holds members below {name}, which it also holds as a {self._wanted[path].kind}")
            if self._view.kind(path, follow=False) == LINK:
                link, path = path, self._view.resolve(path, to_write=True)
                if not is_within(path, self._dest) or self._view.kind(path) != DIRECTORY:
                    raise Failure(f"{link} is a link to {path}, which is not a folder inside {self._dest}")
            if path != self._dest:
                self._wanted.setdefault(path, Member(name + "/", DIRECTORY, 0o777, -1))
            self._folders[name] = path
        return self._folders[name]

    def _compare(self, path: str, member: Member) -> None:
        above = self.entries.get(os.path.dirname(path))
        before = None if above else self._view.entry(path, follow=False)
        if before and (before.kind == SPECIAL or (before.kind == DIRECTORY) != (member.kind == DIRECTORY)):
            raise Failure(f"{path} is a {before.kind}, and the archive has a {member.kind} there; remove it first")
        if before and before.kind != DIRECTORY and self._keep_newer and before.mtime_ns >= member.mtime * 10**9:
            return
        parent = above.metadata if above else self._view.entry(os.path.dirname(path))
        mode = self._mode(member, before, parent.mode if parent else 0)
        if before and self._is_same(path, member, before):
            self.adjustments.append((path, Attrs(None if mode is None else Mode(mode), *self._attrs[1:3])))
            return
        mtime = int(member.mtime) * 10**9 if member.mtime >= 0 else None
        metadata = Metadata(mode, self._attrs.uid, self._attrs.gid, None, mtime)
        linked_to = self.entries.get(self._by_name.get(member.linked_to, "")) if member.kind == FILE else None
        is_hard_link = linked_to is not None and linked_to.content is member.content
        root, linked_path = above.root if above else path, linked_to.path if linked_to and is_hard_link else None
        self.entries[path] = BatchEntry(
            path, member.kind, member.content, member.target, before, metadata, root, linked_path
        )
        self._by_name[member.name] = path

    def _mode(self, member: Member, before: Optional[Entry], parent_mode: Optional[int]) -> Optional[int]:
        """The archive's mode, limited by the umask and without special bits. A folder inherits its parent's setgid."""
        if member.kind == LINK:
            return None
        mode, is_folder = member.mode & 0o777 & ~self._view.umask, member.kind == DIRECTORY
        if is_folder:
            mode = before.mode if before else mode | (parent_mode or 0) & stat.S_ISGID
        return self._attrs.mode.apply(mode, is_folder, self._view.umask) if self._attrs.mode else mode

    def _is_same(self, path: str, member: Member, before: Entry) -> bool:
        if before.kind != member.kind or before.target != member.target:
            return False
        if member.content is None:
            return True
        return self._view.may(path, os.R_OK) and self._view.content(path).same_as(member.content)
