"""Moving a file or tree elsewhere and leaving a link, so that a kill at any point loses nothing.

Across filesystems: copy under a hidden name, verify, publish without overwriting, swap the link in, and only
then retire the source. The hidden names are fixed, so a rerun finds them and finishes the job.
"""

import errno
import os

from provision.agent import steps
from provision.agent.failure import NO_ROOM, Failure
from provision.agent.filesystem import LINK, Metadata, beside, is_within, os_error
from provision.agent.overlay import Overlay
from provision.agent.trees import copy_tree, discard, fingerprint, first_difference
from provision.agent.writer import Writer


class Mover:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._files, self._view, self._report = writer.files, writer.view, writer.report

    def adopt(self, step: steps.Adopted) -> bool:
        path, to = self._writer.locate(step.path, follow=False), self._writer.locate(step.to, follow=True)
        target = os.path.join(self._view.home, step.to)
        finished = self._finish_retiring(path, to)
        entry = self._files.entry(path)
        if entry is None or entry.kind == LINK:
            if entry and self._view.resolve(path) == to:
                return finished
            return self._writer.symlink(steps.Symlink(path, target))
        if is_within(to, path) or is_within(path, to):
            raise Failure(f"can't move {path} to {to}: one lies within the other")
        self._writer.spare_home(path, "move")
        self._writer.admit(path)
        self._writer.admit(to)
        with self._files.locked(to):
            before = fingerprint(self._view, path)
            merging = self._files.entry(to) is not None
            difference = first_difference(self._view, path, to) if merging else None
            if difference:
                raise Failure(f"{path} and {to} differ, first at {difference}; both were left as they are")
            self._writer.recorder.moving("merged" if merging else "adopted", path, to)
            if merging:
                self._swap(path, target, before)
            elif self._move_in_place(path, to):
                self._link(path, target)
            else:
                self._publish_copy(path, to, before)
                self._swap(path, target, before)
        self._report.add("merge" if merging else "move", path, f"-> {to}")
        return True

    def _move_in_place(self, path: str, to: str) -> bool:
        """Move within one filesystem. False if it takes a copy, as it also does across project quotas."""
        try:
            self._files.rename(path, to)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            return False
        return True

    def _publish_copy(self, source: str, path: str, before: str) -> None:
        staged = beside(path, "copy")
        try:
            self._stage(source, staged, before)
            self._files.rename(staged, path)
        finally:
            self._discard_staged(staged)

    def _stage(self, source: str, staged: str, before: str) -> None:
        self._discard_staged(staged)
        if isinstance(self._files, Overlay):
            self._files.clone(source, staged)
            return
        copy_tree(self._files, self._view, source, staged)
        difference = first_difference(self._view, source, staged)
        if fingerprint(self._view, source) != before:
            raise Failure(f"{source} changed while it was copied, so it was left in place; run again when it is idle")
        if difference:
            raise Failure(f"the copy of {difference} came out different, so {source} was left in place")

    def _discard_staged(self, staged: str) -> None:
        discard(self._files, self._view, staged)
        self._files.remove(beside(staged, "new"))

    def _swap(self, path: str, target: str, before: str) -> None:
        """Put the link in the place of a source whose copy is published."""
        retired = beside(path, "old")
        self._files.rename(path, retired)
        if fingerprint(self._view, retired) != before:
            self._files.rename(retired, path)
            raise Failure(f"{path} changed while it was moved, so both copies were kept; run again when it is idle")
        try:
            self._link(path, target)
        except OSError as error:
            if error.errno not in NO_ROOM:
                self._files.rename(retired, path)
                raise
            discard(self._files, self._view, retired)
            self._link(path, target)
        discard(self._files, self._view, retired)

    def _link(self, path: str, target: str) -> None:
        self._files.make_link(path, target, Metadata())

    def _finish_retiring(self, path: str, to: str) -> bool:
        """Deal with a source that a killed run had set aside."""
        retired = beside(path, "old")
        if self._files.entry(retired) is None:
            return False
        with self._files.locked(to):
            if self._files.entry(retired) is None:
                return False
            if self._files.entry(path) is None:
                self._files.rename(retired, path)
                return False
            if first_difference(self._view, retired, to, theirs_may_hold_more=True):
                raise Failure(f"an interrupted move left {retired}, which differs from {to}; merge or remove it")
            discard(self._files, self._view, retired)
        self._report.add("remove", retired, "left by an interrupted move")
        return True

    def reclaim(self, step: steps.Reclaimed) -> bool:
        path, source = self._writer.locate(step.path, follow=False), self._writer.locate(step.source, follow=True)
        self._discard_staged(beside(source, "copy"))
        self._finish_retiring(path, source)
        entry = self._files.entry(path)
        if entry and entry.kind != LINK:
            return False
        if self._files.entry(source) is None:
            raise os_error(errno.ENOENT, source)
        self._writer.admit(path)
        staged = beside(path, "copy")
        with self._files.locked(path):
            try:
                if step.leave_source:
                    self._stage(source, staged, fingerprint(self._view, source))
                self._files.remove(path)
                self._files.rename(staged if step.leave_source else source, path)
            finally:
                self._discard_staged(staged)
        self._report.add("restore", path, f"{'copied' if step.leave_source else 'moved'} back from {source}")
        return True
