"""Reverses renames and adoptions. A shared copy stays wherever another machine may link to it."""

import os
from typing import List

from provision.agent import steps
from provision.agent.filesystem import DIRECTORY, LINK, is_within, my_groups
from provision.agent.journal.records import Record
from provision.agent.modes import Mode
from provision.agent.steps import Attrs, Notice
from provision.agent.undo.state import Reversal, UndoState
from provision.agent.view import View


class MoveUndo:
    def __init__(self, state: UndoState, view: View) -> None:
        self._state, self._view = state, view
        self._duplicates: List[str] = []  # shared copies whose content is back where it came from

    def renamed(self, record: Record) -> Reversal:
        path, to = record["path"], record["to"]
        here, there = self._view.entry(path, follow=False), self._view.entry(to, follow=False)
        if there and here is None:
            yield steps.Renamed(to, path)
        elif there and here and here.same_inode(there):
            yield steps.Absent(to)
        elif there or here is None:
            reason = f"its name is taken, so its old content stays in {to}" if there else f"{to} is gone"
            yield from self._state.leave(record, reason)

    def adopted(self, record: Record) -> Reversal:
        path, to = record["path"], record["to"]
        entry, shared = self._view.entry(path, follow=False), self._view.entry(to)
        if entry and entry.kind == LINK and self._view.resolve(path) != record.get("link", to):
            yield from self._state.leave(record, f"it was changed after the run; its old content is in {to}")
            return
        # Only a place in this very home, on its filesystem, is sure to have no links from other machines.
        folder = self._view.entry(os.path.dirname(path))
        is_ours = bool(shared and folder and shared.device == folder.device and is_within(to, self._view.resolve("")))
        # Nothing links to a copy that was set aside, and one that displaced another must free that name again.
        is_ours = is_ours or "link" in record or bool(record.get("displaced") and self._view.entry(record["displaced"]))
        leave = record["type"] == "merged" or not is_ours
        # If an empty folder went there, what the shared copy now holds came from other places.
        was_empty = leave and record.get("empty") and (entry is None or entry.kind == LINK)
        if was_empty and self._was_made(record):
            yield steps.Absent(path)
        elif was_empty and to in self._duplicates:
            yield steps.Absent(path)
            yield steps.Directory(path, Attrs(Mode(record["before"]["mode"]), gid=record["before"]["gid"]))
        elif (yield from steps.Reclaimed(path, to, leave, set(record["names"]) if "names" in record else None)):
            yield from self._drop_duplicates(path, to)
            for name, mode, gid in record.get("own", []):
                attrs = Attrs(Mode(mode), gid=gid if gid in my_groups() or os.geteuid() == 0 else None)
                yield steps.Attributes(os.path.join(path, name), attrs, follow=False)
            self._duplicates += [to] if leave and record["type"] == "adopted" else []
        if "inode" in record["before"]:
            self._state.copies[tuple(record["before"]["inode"])] = path
        if leave and (record["type"] == "adopted" or "names" in record) and shared:
            yield Notice(f"{to} stays, as other machines may link to it")
        if leave:
            self._state.kept.append(to)
            self._state.published += [to] if record["type"] == "adopted" else []

    def _drop_duplicates(self, path: str, to: str) -> Reversal:
        """What the run moved into `to` afterwards stays there, and is removed from the copy at `path`."""
        for inner in sorted({*self._duplicates, *self._state.kept_folders}, reverse=True):
            if inner != to and is_within(inner, to):
                copy = path + inner[len(to) :]
                is_empty = self._view.kind(copy, follow=False) == DIRECTORY and not self._view.names(copy)
                if self._state.is_real_path(copy) and (inner in self._duplicates or is_empty):
                    yield steps.Absent(copy)

    def _was_made(self, record: Record) -> bool:
        """Whether the run itself made the folder that it then adopted, and did nothing else in it."""
        earlier = [other for other in self._state.earlier[record["path"]] if other is not record]
        made = [other for other in earlier if other["type"] == "change" and other["before"] is None]
        return bool(earlier) and earlier == made and self._state.was_empty(record["path"])
