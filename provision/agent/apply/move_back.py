"""The `Reclaimed` step: undoes a move, by replacing the link with what it points to."""

import contextlib
import errno
import os
from typing import Optional, Set

from provision.agent import steps
from provision.agent.apply.relocation import Relocator
from provision.agent.apply.source_removal import remove_source
from provision.agent.apply.writer import Writer
from provision.agent.filesystem import FILE, LINK, beside, os_error
from provision.agent.system.same_storage import overlap
from provision.agent.system.trees import fingerprint, first_difference, first_mounted


class MoveReverser:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._relocator = writer, Relocator(writer)
        self._files, self._view, self._report = writer.files, writer.view, writer.report

    def reclaim(self, step: steps.Reclaimed) -> bool:
        path, source = self._writer.locate(step.path, follow=False), self._writer.locate(step.source, follow=True)
        self._relocator.discard_staged(beside(source, "copy"))
        self._relocator.finish_interrupted(path, source)
        entry = self._files.entry(path)
        if entry and entry.kind != LINK:
            if not step.leave_source and source == step.source and self._is_duplicate(source, path):
                self._remove_source(source, path)
                self._report.add("remove", source, "left by an interrupted move")
            return False
        original, folder = self._files.entry(source), self._files.entry(os.path.dirname(path))
        if original is None:
            raise os_error(errno.ENOENT, source)
        self._writer.prepare_change(path)
        with self._files.locked(path):
            is_same_device = folder is not None and folder.device == original.device
            if step.leave_source or not is_same_device or not self._move_back(source, path):
                self._copy_back(source, path, step.leave_source, step.only)
        self._report.add("restore", path, f"{'copied' if step.leave_source else 'moved'} back from {source}")
        return True

    def _is_duplicate(self, copy: str, path: str) -> bool:
        if self._files.entry(copy) is None or overlap(self._files, copy, path):
            return False
        return not (first_difference(self._view, path, copy) or first_mounted(self._view, copy, path))

    def _move_back(self, source: str, path: str) -> bool:
        link = self._files.entry(path)
        if link and self._view.kind(source) == FILE:
            with contextlib.suppress(OSError):
                self._relocator.put_over_link(source, path)
                return True
        self._files.remove(path)
        try:
            return self._relocator.move_in_place(source, path)
        finally:
            if link and self._files.entry(path) is None:
                self._relocator.link(path, link.target)

    def _copy_back(self, source: str, path: str, leave_source: bool, only: Optional[Set[str]]) -> None:
        staged = beside(path, "copy")
        try:
            self._relocator.stage(source, staged, fingerprint(self._view, source), not leave_source, only)
            self._relocator.put_over_link(staged, path)
            self._files.sync_folder(os.path.dirname(path))
        finally:
            self._relocator.discard_staged(staged)
        if not leave_source:
            self._remove_source(source, path)

    def _remove_source(self, source: str, copy: str) -> None:
        # Hide it first, so that a half-removed tree is never taken for the shared copy.
        self._files.rename(source, beside(source, "copy"))
        remove_source(self._files, self._view, beside(source, "copy"), source, copy, 0)
