"""Makes the read-only folders that a run created writable, so that undo can empty them."""

import os
from typing import Dict, Iterable

from provision.agent import steps
from provision.agent.filesystem import DIRECTORY
from provision.agent.journal.records import Record
from provision.agent.modes import Mode
from provision.agent.steps import Attrs
from provision.agent.undo.state import Reversal
from provision.agent.view import View

_OPEN = 0o700


class ReadOnlyFolders:
    def __init__(self, view: View, records: Iterable[Record]) -> None:
        self._view = view
        made = (record for record in records if record["type"] == "change" and record["after"])
        folders = (record for record in made if record["after"]["kind"] == DIRECTORY)
        self._read_only = {record["path"] for record in folders if ~record["after"].get("mode", _OPEN) & _OPEN}
        self._opened: Dict[str, int] = {}  # with the modes that they had

    def make_writable_up_to(self, path: str) -> Reversal:
        way = []
        while self._read_only and path != os.path.dirname(path):
            way += [path] if path in self._read_only else []
            path = os.path.dirname(path)
        for folder in reversed(way):
            entry = self._view.entry(folder, follow=False)
            if entry and entry.kind == DIRECTORY and entry.uid == os.geteuid() and ~entry.mode & _OPEN:
                yield steps.Attributes(folder, Attrs(Mode(entry.mode | _OPEN)), follow=False)
                self._opened[folder] = entry.mode

    def restore_modes(self) -> Reversal:
        """For the folders that undo did not remove."""
        for folder, mode in sorted(self._opened.items(), reverse=True):
            entry = self._view.entry(folder, follow=False)
            if entry and entry.kind == DIRECTORY and entry.mode == mode | _OPEN:
                yield steps.Attributes(folder, Attrs(Mode(mode)), follow=False)
