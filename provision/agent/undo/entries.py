"""Reverses what was done to single entries: made, replaced, removed, or given other attributes."""

import base64
import contextlib
import os
from typing import Dict, List, Optional, Tuple

from provision.agent import steps
from provision.agent.failure import Failure, and_more
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Entry, FileSystem, is_within
from provision.agent.guard.watched import is_only_key_file
from provision.agent.journal.records import Record
from provision.agent.journal.store import StoredRun
from provision.agent.modes import Mode
from provision.agent.steps import Attrs, Notice, WriteOptions
from provision.agent.system.removal import is_placeholder
from provision.agent.undo.edits import revert_blocks
from provision.agent.undo.state import Reversal, UndoState
from provision.agent.view import View

_ATTRIBUTES = ("mode", "uid", "gid")
_LOCK = ".provision-lock"


class EntryUndo:
    def __init__(self, state: UndoState, view: View, files: FileSystem) -> None:
        self._state, self._view, self._files = state, view, files
        self._restored_inodes: Dict[Tuple[int, ...], str] = {}
        records = [record for records in state.earlier.values() for record in records]
        sources = [record["after"]["hard_link"] for record in records if "hard_link" in (record.get("after") or {})]
        self._surviving_inodes = {self._inode(name): name for name in [*state.earlier, *sources]}
        self._hard_links: Dict[Tuple[int, ...], List[Record]] = {}  # the records of each file that had more names
        for record in records:
            if "inode" in (record["before"] or {}):
                self._hard_links.setdefault(tuple(record["before"]["inode"]), []).append(record)
        self._unlinked: Dict[Tuple[int, ...], str] = {}  # those that came back as new files

    def change(self, part: StoredRun, record: Record) -> Reversal:
        path, before, after = record["path"], record["before"], record["after"]
        with contextlib.ExitStack() as held:
            # So that no run edits the file between our check and our write. A full disk has no room for the lock.
            with contextlib.suppress(OSError):
                if after and after["kind"] == FILE and self._state.is_real_path(path):
                    held.enter_context(self._files.locked(path))
            if not self._state.holds(path, after):
                if not self._state.is_already_restored(path):
                    yield from self._changed_since(record)
            elif before is None and is_only_key_file(self._view, path):
                yield from self._state.leave(record, "without it no key could log in; remove it if a password can")
            elif before is None:
                yield from self._remove(record)
            else:
                yield from self._restore(part, record)

    def _changed_since(self, record: Record) -> Reversal:
        if any(record["blocks"]) and self._view.kind(record["path"], follow=False) == FILE:
            mode = self.attributes_to_restore(record).mode if record["before"] else None
            yield from revert_blocks(self._state, record, mode)
        else:
            yield from self._state.leave(record, "it was changed after the run")

    def _remove(self, record: Record) -> Reversal:
        path = record["path"]
        is_folder = record["after"]["kind"] == DIRECTORY
        for name in self._view.names(path) if is_folder else []:
            if name.startswith(".") and name.endswith(_LOCK):  # of a run that was killed before it wrote its record
                yield steps.Tidy(os.path.join(path, name[1 : -len(_LOCK)]))
        names = [name for name in self._view.names(path) if not is_placeholder(name)] if is_folder else []
        staying = [*self._state.kept, *self._state.left]
        if not names:
            yield steps.Absent(path, only_empty=True)
        elif all(any(is_within(kept, os.path.join(path, name)) for kept in staying) for name in names):
            self._state.kept.append(path)
            self._state.kept_folders.append(path)
        else:
            yield from self._state.leave(record, "it holds files that the run did not make")

    def _restore(self, part: StoredRun, record: Record) -> Reversal:
        path, before, after = record["path"], record["before"], record["after"] or {}
        entry = self._view.entry(path, follow=False)
        values = {name: before[name] for name in _ATTRIBUTES}
        if entry and entry.kind == before["kind"]:
            # An attribute that someone set after the run stays theirs.
            values.update({n: getattr(entry, n) for n in _ATTRIBUTES if n in after and after[n] != getattr(entry, n)})
        xattrs = {name: base64.b64decode(value) for name, value in before.get("xattrs", {}).items()}
        uid = values["uid"] if os.geteuid() == 0 else None
        attrs = Attrs(Mode(values["mode"]), uid, values["gid"], before["atime_ns"], before["mtime_ns"], xattrs)
        if before["kind"] == DIRECTORY:
            yield steps.Directory(path, attrs)
        elif before["kind"] == LINK:
            yield steps.Symlink(path, before["target"], attrs._replace(gid=attrs.gid if uid is not None else None))
        else:
            yield from self._restore_file(part, record, attrs)

    def _restore_file(self, part: StoredRun, record: Record, attrs: Attrs) -> Reversal:
        path, before = record["path"], record["before"]
        content = part.content(before, self._files)
        if content.sha1 != before["sha1"]:
            raise Failure("its copy in the journal is damaged")
        counterpart = self._other_name(tuple(before["inode"]), path) if "inode" in before else path
        if counterpart != path and self._state.holds(counterpart, before):
            yield steps.HardLink(path, counterpart)
            return
        if (record["after"] or {}).get("hard_link"):
            yield steps.Absent(path)  # or the link would stay if its bytes equal the old file's
        yield steps.File(path, content, attrs, WriteOptions(follow=False))
        if "inode" in before:
            self._unlinked[tuple(before["inode"])] = path

    def report_lost_hard_links(self) -> Reversal:
        """Undo can't find hard links whose names the run never saw."""
        copies = []
        for inode, path in self._unlinked.items():
            records = self._hard_links[inode]
            most_links = max(record["before"].get("links", 0) for record in records)
            if len({record["path"] for record in records}) >= most_links:
                continue
            if any(record["type"] == "attributes" and set(record["after"]) & set(_ATTRIBUTES) for record in records):
                yield Notice(f"not restored: the mode or group of the other hard links of {path}", attention=True)
            copies.append(path)
        if copies:
            more = and_more(len(copies))
            yield Notice(f"{copies[0]}{more} came back without the hard links to names that the run never touched")

    def _other_name(self, inode: Tuple[int, ...], path: str) -> str:
        """Another name of the file that `path` was, if the run touched one; otherwise `path`."""
        name = self._surviving_inodes.get(inode[1], path)
        return self._restored_inodes.setdefault(inode, name if self._inode(name) == inode[1] else path)

    def _inode(self, path: str) -> Optional[int]:
        """Ignores the device, because its number differs from one login node to the next."""
        with contextlib.suppress(OSError):
            entry = self._view.entry(path, follow=False)
            return entry and entry.inode
        return None

    def attributes_to_restore(self, record: Record) -> Attrs:
        """The old values of those attributes that still are as the run set them."""
        before, after = record["before"], record["after"]
        entry = self._view.entry(record["path"], follow=False)
        if entry is None or entry.kind != before["kind"]:
            return Attrs()
        old = {n: before[n] for n in (*_ATTRIBUTES, "mtime_ns") if n in after and after[n] == getattr(entry, n)}
        mode = Mode(old["mode"]) if "mode" in old else None
        atime = before["atime_ns"] if "mtime_ns" in old else None
        return Attrs(mode, old.get("uid"), old.get("gid"), atime, old.get("mtime_ns"))

    def attributes(self, record: Record) -> Reversal:
        path, attrs = record["path"], self.attributes_to_restore(record)
        entry = self._view.entry(path, follow=False)
        copy = self._state.copies.get(tuple(record["before"].get("inode", ())), str(path))
        if copy != path and self.attributes_to_restore({**record, "path": copy}) != Attrs():
            yield steps.Attributes(copy, self.attributes_to_restore({**record, "path": copy}), follow=False)
        if attrs != Attrs():
            yield steps.Attributes(path, attrs, follow=False)
        elif not self._state.is_already_restored(path) and not (entry and self._has_old_attributes(entry, record)):
            yield from self._state.leave(record, "it was changed after the run")

    def _has_old_attributes(self, entry: Entry, record: Record) -> bool:
        names = [name for name in _ATTRIBUTES if name in record["after"]]
        olds = [earlier["before"] for earlier in self._state.earlier[record["path"]] if earlier["before"]]
        return any(all(old[name] == getattr(entry, name) for name in names) for old in olds)
