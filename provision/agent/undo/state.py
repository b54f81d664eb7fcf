"""The state of one undo: the records that are not undone yet, and the paths that stay."""

from typing import Dict, Iterable, List, Optional, Set, Tuple

from provision.agent.filesystem import DIRECTORY, is_within
from provision.agent.journal.records import Record
from provision.agent.steps import Notice, StepGenerator
from provision.agent.view import View

Reversal = StepGenerator[None]


class UndoState:
    def __init__(self, view: View, records: Iterable[Record]) -> None:
        self._view = view
        self.earlier: Dict[str, List[Record]] = {}  # by path, the records that are not yet reversed
        for record in (record for record in records if "before" in record):
            self.earlier.setdefault(record["path"], []).append(record)
        self.left: Set[str] = set()
        self.kept = [view.resolve(view.state_dir)]  # stay on purpose, and so do the folders above them
        self.published: List[str] = []  # shared copies that stay, in the place of whatever the run had there before
        self.kept_folders: List[str] = []  # made by the run, and kept because of their contents
        self.copies: Dict[Tuple[int, ...], str] = {}  # adopted files that had further names, by their old inodes

    def mark_done(self, record: Record) -> None:
        if "before" in record:
            self.earlier[record["path"]].remove(record)

    def leave(self, record: Record, reason: str) -> Reversal:
        path = record.get("path") or f"what '{record.get('task')}' changed"
        if path not in self.left:
            self.left.add(path)
            yield Notice(f"left as it is: {path}: {reason}", attention=True)

    def holds(self, path: str, state: Optional[Record]) -> bool:
        entry = self._view.entry(path, follow=False)
        if entry is None or state is None:
            return entry is None and state is None
        if entry.kind != state["kind"] or entry.target != state.get("target", ""):
            return False
        return "sha1" not in state or self._view.content(path).sha1 in (state["sha1"], state.get("previous_sha1"))

    def is_already_restored(self, path: str) -> bool:
        """Whether the change was never made, or an earlier undo got this far."""
        records = (record for record in self.earlier[path] if record["type"] != "attributes")
        return any(self.holds(path, record["before"]) for record in records)

    def is_real_path(self, path: str) -> bool:
        return self._view.resolve(path, follow=False) == path

    def is_published(self, path: str) -> bool:
        """True only if it replaced an empty folder. Changes to a shared copy with data are undone or reported."""
        return path in self.published and self._view.kind(path) == DIRECTORY and self.was_empty(path)

    def was_empty(self, path: str) -> bool:
        return not any(records and other != path and is_within(other, path) for other, records in self.earlier.items())
