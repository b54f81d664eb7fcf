"""The steps `Adopted` and its reverse, `Reclaimed`: chooses how to move, journals that, and reports it."""

import contextlib
import errno
import functools
import itertools
import os
from typing import Optional, Set

from provision.agent import steps
from provision.agent.apply.checks import refuse_home
from provision.agent.apply.relocation import Relocator
from provision.agent.apply.source_removal import remove_source
from provision.agent.apply.writer import Writer
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Metadata, beside, os_error
from provision.agent.journal.recorder import MAX_UNDO_ENTRIES
from provision.agent.system import trees
from provision.agent.system.same_storage import overlap, require_apart


class Mover:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._relocator = writer, Relocator(writer)
        self._files, self._view, self._report = writer.files, writer.view, writer.report

    def adopt(self, step: steps.Adopted) -> bool:
        path, to = self._writer.locate(step.path, follow=False), self._writer.locate(step.to, follow=True)
        target = os.path.join(self._view.folder, step.to)
        finished = self._relocator.finish_interrupted(path, to)
        if self._view.kind(path, follow=False) not in (None, LINK):
            require_apart(self._files, path, to)
        if self._is_only_one_empty(path, to):
            refuse_home(self._files, self._view, path, "move")
            self._remove_empty(path, then_link=target)
            return self._only_link(path, target)
        entry = self._files.entry(path)
        if entry is None or entry.kind == LINK:
            if entry and self._view.resolve(path) == to:
                return finished
            self._writer.prepare_change(path)
            self._writer.recorder.linking(path, entry, target)
            return self._only_link(path, target)
        refuse_home(self._files, self._view, path, "move")
        self._writer.recorder.refuse_journal(path)
        self._writer.prepare_change(path)
        self._writer.prepare_change(to)
        with self._files.locked(to), contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):  # a full home has no room for this lock
                if entry.kind == FILE:
                    held.enter_context(self._files.locked(path))
            before = trees.fingerprint(self._view, path)
            if step.displaced or self._is_only_one_empty(to, path):
                self._displace(path, to, step.displaced, target, before)
            elif step.aside:
                self._move(path, self._writer.locate(step.aside, follow=False), target, before, link=to)
            else:
                self._move(path, to, target, before)
        return True

    def _only_link(self, path: str, target: str) -> bool:
        self._relocator.link(path, target)
        self._report.add("link", path, f"-> {target}")
        return True

    def _is_only_one_empty(self, folder: str, other: str) -> bool:
        are_folders = self._view.kind(folder, follow=False) == self._view.kind(other, follow=False) == DIRECTORY
        return are_folders and not self._files.names(folder) and bool(self._files.names(other))

    def _remove_empty(self, folder: str, then_link: Optional[str] = None) -> None:
        """Unlike `Absent`, fails if the folder has just been filled."""
        entry = self._files.entry(folder)
        self._writer.prepare_change(folder)
        self._writer.recorder.removing(folder, [(folder, entry)] if entry else [])
        if then_link:
            # Later, the journal would take the one free inode that the link needs.
            self._writer.recorder.linking(folder, None, then_link)
        self._files.remove(folder)
        self._report.add("remove", folder + "/")

    def _displace(self, path: str, to: str, displaced: Optional[str], target: str, before: str) -> None:
        """Other machines link to `to`, so the old copy, or empty folder, stays there until the new one is ready."""
        entry, shared, staged = self._files.entry(path), self._files.entry(to), beside(to, "copy")
        assert entry and shared

        def restore_shared() -> None:
            if self._files.entry(to) is None and not displaced:
                self._files.make_directory(to, Metadata(mode=shared.mode, gid=shared.gid))
            elif self._files.entry(to) is None and displaced and self._files.entry(displaced):
                self._files.rename(displaced, to)

        def stage() -> None:
            """For a rename that failed on one device, as it does across project quotas."""
            restore_shared()
            self._relocator.stage(path, staged, before, moving=True)
            self._files.rename(to, displaced) if displaced else self._files.remove(to)

        is_other_device = entry.device != shared.device
        try:
            if is_other_device:
                self._relocator.stage(path, staged, before, moving=True)
            if displaced:
                self._writer.renamed(steps.Renamed(to, displaced))
            else:
                self._remove_empty(to)
            self._record_move("adopted", path, to, target=target, displaced=displaced)
            if is_other_device or not self._relocator.move_without_copy(path, to, target):
                self._relocator.publish(path, to, target, before, (lambda: None) if is_other_device else stage)
            self._report.add("move", path, f"-> {to}")
        except BaseException:
            with contextlib.suppress(OSError):
                restore_shared()
            raise
        finally:
            self._relocator.discard_staged(staged)

    def _move(self, path: str, to: str, target: str, before: str, **fields: object) -> None:
        if self._files.entry(to):
            self._merge(path, to, target, before, **fields)
            return
        self._record_move("adopted", path, to, target=target, **fields)
        if not self._relocator.move_without_copy(path, to, target):
            stage = functools.partial(self._relocator.stage, path, beside(to, "copy"), before, moving=True)
            self._relocator.publish(path, to, target, before, stage)
        self._report.add("move", path, f"-> {to}")

    def _record_move(self, kind: str, path: str, to: str, **fields: object) -> None:
        if self._view.kind(path, follow=False) == DIRECTORY and not self._files.names(path):
            fields["empty"] = True
        self._writer.recorder.moving(kind, path, to, **fields)

    def _merge(self, path: str, to: str, target: str, before: str, **fields: object) -> None:
        clash = trees.first_clash(self._view, path, to)
        if clash:
            raise Failure(f"{path} and {to} differ, first at {clash}; both were left as they are")
        trees.require_movable(self._view, path, copying=False)
        mounted = trees.first_mounted(self._view, path, to)
        if mounted:
            raise Failure(f"{mounted} is a mounted filesystem, so {path} was not merged into {to}; unmount it first")
        fields["own"] = list(itertools.islice(trees.own_attributes(self._view, path, to), MAX_UNDO_ENTRIES))
        is_folder = self._view.kind(path, follow=False) == DIRECTORY
        ours, theirs = (set(self._files.names(side) if is_folder else []) for side in (path, to))
        if ours != theirs:
            fields["names"] = sorted(ours)
        self._record_move("merged", path, to, target=target, **fields)
        self._relocator.discard_staged(beside(to, "copy"))
        if ours - theirs:
            self._add_to(to, path, ours - theirs, before)
        self._relocator.swap(path, to, target, before, is_our_copy=False)
        self._report.add("merge", path, f"-> {to}")

    def _add_to(self, to: str, path: str, names: Set[str], before: str) -> None:
        """Copies them together, which keeps the hard links among them."""
        staged = beside(to, "copy")
        try:
            self._relocator.stage(path, staged, before, moving=True, only=names)
            self._files.set_metadata(staged, Metadata(mode=0o700))
            for name, entry in list(self._view.entries(staged)):
                old, new = os.path.join(staged, name), os.path.join(to, name)
                is_read_only = entry.kind == DIRECTORY and not entry.mode & 0o200  # and so can't be moved
                if is_read_only:
                    self._files.set_metadata(old, Metadata(mode=entry.mode | 0o200))
                self._files.rename(old, new)
                if is_read_only:
                    self._files.set_metadata(new, Metadata(mode=entry.mode))
            self._files.sync_folder(to)
        finally:
            self._relocator.discard_staged(staged)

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
        return not (trees.first_difference(self._view, path, copy) or trees.first_mounted(self._view, copy, path))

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
            self._relocator.stage(source, staged, trees.fingerprint(self._view, source), not leave_source, only)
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
