"""Moving a file or tree elsewhere and leaving a link, so that a kill at any point loses nothing.

Across filesystems: copy under a hidden name, verify, publish without overwriting, swap the link in, and only
then retire the source. The hidden names are fixed, so a rerun finds them and finishes the job:

  copy   beside the destination: unverified, and thrown away
  old    beside the source: the whole source, which may hold changes that its copy lacks
  spent  beside the source: what is left of it, all of which is in the published copy

A file's name always leads to its bytes. A folder's name is missing for a moment, as no rename swaps it for a link.
"""

import contextlib
import errno
import itertools
import os
from typing import Optional

from provision.agent import steps
from provision.agent.disk import Disk
from provision.agent.failure import NO_ROOM, Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Metadata, beside, is_within, os_error
from provision.agent.overlay import Overlay
from provision.agent.recorder import MAX_UNDO_ENTRIES
from provision.agent.trees import copy_tree, discard, fingerprint, first_difference, own_attributes, require_movable
from provision.agent.writer import Writer


class Mover:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._files, self._view, self._report = writer.files, writer.view, writer.report

    def adopt(self, step: steps.Adopted) -> bool:
        path, to = self._writer.locate(step.path, follow=False), self._writer.locate(step.to, follow=True)
        target = os.path.join(self._view.folder, step.to)
        finished = self._finish_retiring(path, to)
        if self._gives_way(path, to):
            self._writer.spare_home(path, "move")
            self._remove_empty(path, then_link=target)
            return self._only_link(path, target)
        entry = self._files.entry(path)
        if entry is None or entry.kind == LINK:
            if entry and self._view.resolve(path) == to:
                return finished
            self._writer.admit(path)
            self._writer.recorder.linking(path, entry, target)
            return self._only_link(path, target)
        if is_within(to, path) or is_within(path, to):
            raise Failure(f"can't move {path} to {to}: one lies within the other")
        self._writer.spare_home(path, "move")
        self._writer.recorder.spare_journal(path)
        self._writer.admit(path)
        self._writer.admit(to)
        with self._files.locked(to), contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):  # a full home has no room for this lock
                if entry.kind == FILE:
                    held.enter_context(self._files.locked(path))
            before = fingerprint(self._view, path)
            if step.displaced or self._gives_way(to, path):
                self._displace(path, to, step.displaced, target, before)
            elif step.aside:
                self._move(path, self._writer.locate(step.aside, follow=False), target, before, link=to)
            else:
                self._move(path, to, target, before)
        return True

    def _only_link(self, path: str, target: str) -> bool:
        self._link(path, target)
        self._report.add("link", path, f"-> {target}")
        return True

    def _gives_way(self, folder: str, other: str) -> bool:
        are_folders = self._view.kind(folder, follow=False) == self._view.kind(other, follow=False) == DIRECTORY
        return are_folders and not self._files.names(folder) and bool(self._files.names(other))

    def _remove_empty(self, folder: str, then_link: Optional[str] = None) -> None:
        """Unlike `Absent`, fails if the folder has just been filled."""
        entry = self._files.entry(folder)
        self._writer.admit(folder)
        self._writer.recorder.removing(folder, [(folder, entry)] if entry else [])
        if then_link:
            # Later, the journal would take the one free inode that the link needs.
            self._writer.recorder.linking(folder, None, then_link)
        self._files.remove(folder)
        self._report.add("remove", folder + "/")

    def _displace(self, path: str, to: str, displaced: Optional[str], target: str, before: str) -> None:
        """Other machines link to `to`, so the old copy, or empty folder, stays there until the new one is ready."""
        entry, shared = self._files.entry(path), self._files.entry(to)
        staged = beside(to, "copy") if entry and shared and entry.device != shared.device else None
        try:
            if staged:
                self._stage(path, staged, before, moving=True)
            if displaced:
                self._writer.renamed(steps.Renamed(to, displaced))
            else:
                self._remove_empty(to)
            self._move(path, to, target, before, staged, displaced=displaced)
        except BaseException:
            if displaced and self._files.entry(to) is None and self._files.entry(displaced):
                self._files.rename(displaced, to)
            raise
        finally:
            self._discard_staged(beside(to, "copy"))

    def _move(
        self, path: str, to: str, target: str, before: str, staged: Optional[str] = None, **noted: object
    ) -> None:
        merging = self._files.entry(to) is not None
        difference = first_difference(self._view, path, to) if merging else None
        if difference:
            raise Failure(f"{path} and {to} differ, first at {difference}; both were left as they are")
        if merging:
            require_movable(self._view, path, copying=False)
            noted["own"] = list(itertools.islice(own_attributes(self._view, path, to), MAX_UNDO_ENTRIES))
        if self._view.kind(path, follow=False) == DIRECTORY and not self._files.names(path):
            noted["empty"] = True
        self._writer.recorder.moving("merged" if merging else "adopted", path, to, target=target, **noted)
        if merging:
            self._discard_staged(beside(to, "copy"))
            self._swap(path, target, before)
        elif staged is None and self._link_over_file(path, target, to):
            pass
        elif staged is None and self._move_in_place(path, to):
            self._link_or_return(path, target, to)
        else:
            self._publish_copy(path, to, before, is_staged=staged is not None)
            self._swap(path, target, before)
        self._report.add("merge" if merging else "move", path, f"-> {to}")

    def _link_over_file(self, path: str, target: str, new_name: str) -> bool:
        """Give a file another name, then put the link in its place in one step. False if that can't be done here."""
        if not isinstance(self._files, Disk) or self._view.kind(path, follow=False) != FILE:
            return False
        try:
            self._files.add_name(path, new_name)
        except OSError:
            return False
        try:
            self._files.make_link(path, target, Metadata())
        except (OSError, Failure):
            self._files.remove(new_name)
            return False
        return True

    def _put_over_link(self, source: str, path: str) -> None:
        if self._view.kind(path, follow=False) == LINK:
            if isinstance(self._files, Disk) and self._view.kind(source, follow=False) == FILE:
                self._files.replace(source, path)
                return
            self._files.remove(path)
        self._files.rename(source, path)

    def _sync_folder_of(self, path: str) -> None:
        """Before the source goes: two filesystems keep no common order across a power cut."""
        if isinstance(self._files, Disk):
            self._files.sync_folder(os.path.dirname(path))

    def _move_in_place(self, path: str, to: str) -> bool:
        """Move within one filesystem. False if it takes a copy, as it also does across project quotas."""
        if self._view.kind(path, follow=False) == DIRECTORY and not self._files.may(path, os.W_OK):
            return False  # a read-only folder can't be given another parent
        try:
            self._files.rename(path, to)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            return False
        return True

    def _publish_copy(self, source: str, path: str, before: str, is_staged: bool) -> None:
        staged = beside(path, "copy")
        try:
            if not is_staged:
                self._stage(source, staged, before, moving=True)
            self._files.rename(staged, path)
            self._sync_folder_of(path)
        finally:
            self._discard_staged(staged)

    def _stage(self, source: str, staged: str, before: str, moving: bool) -> None:
        self._discard_staged(staged)
        require_movable(self._view, source, copying=True, removing=moving)
        if isinstance(self._files, Overlay):
            self._files.clone(source, staged)
            return
        assert isinstance(self._files, Disk)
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
        retired, spent = beside(path, "old"), beside(path, "spent")
        is_linked = self._link_over_file(path, target, retired)
        if not is_linked:
            self._files.rename(path, retired)
        try:
            if fingerprint(self._view, retired) != before:
                raise Failure(f"{path} changed while it was moved, so both copies were kept; run again when it is idle")
        except BaseException:
            self._put_over_link(retired, path)
            raise
        if is_linked:
            self._files.remove(retired)
            return
        self._files.rename(retired, spent)
        try:
            self._link(path, target)
        except OSError as error:
            if error.errno not in NO_ROOM:
                self._files.rename(spent, path)
                raise
            discard(self._files, self._view, spent)
            self._link(path, target)
        discard(self._files, self._view, spent)

    def _link_or_return(self, path: str, target: str, moved: str) -> None:
        try:
            self._link(path, target)
        except OSError:
            with contextlib.suppress(OSError):
                self._files.rename(moved, path)
            raise

    def _link(self, path: str, target: str) -> None:
        """Takes no lock, for which a full home has no room. Another target on this home may make the same link."""
        entry = self._files.entry(path)
        with contextlib.suppress(FileExistsError):
            if entry is None or (entry.kind == LINK and entry.target != target):
                self._files.make_link(path, target, Metadata())
        entry = self._files.entry(path)
        if entry is None or entry.target != target:
            raise Failure(f"{path} was made anew while it was moved; stop what writes there, and run again")

    def _finish_retiring(self, path: str, to: str) -> bool:
        """Deal with a source that a killed run had set aside."""
        retired, spent = beside(path, "old"), beside(path, "spent")
        if self._files.entry(retired) is None and self._files.entry(spent) is None:
            return False
        with self._files.locked(to):
            if self._files.entry(retired) and self._is_vacant(path, retired):
                if self._files.entry(path):
                    self._files.remove(retired)
                else:
                    self._files.rename(retired, path)
            elif self._files.entry(retired) and first_difference(self._view, retired, to, theirs_may_hold_more=True):
                raise Failure(f"an interrupted move left {retired}, which differs from {to}; merge or remove it")
            left = [name for name in (retired, spent) if self._files.entry(name) and self._files.entry(to)]
            for name in left:
                discard(self._files, self._view, name)
                self._report.add("remove", name, "left by an interrupted move")
        return bool(left)

    def _is_vacant(self, path: str, retired: str) -> bool:
        """A file is renamed by giving it a second name first, so a kill can leave both."""
        here, there = self._files.entry(path), self._files.entry(retired)
        return here is None or (there is not None and here.same_inode(there))

    def settle(self, path: str, to: str, target: str, was_locked: bool) -> None:
        """After a kill within a move: the source is back, or its link is made, and our hidden names are gone."""
        hidden = (beside(path, "old"), beside(path, "spent"), beside(to, "copy"))
        if not was_locked and not any(map(self._files.entry, hidden)):
            return
        with self._files.locked(to):
            self._discard_staged(beside(to, "copy"))
            has_left = self._files.entry(beside(path, "old")) is None and self._files.entry(path) is None
            if has_left and self._files.entry(to) and self._view.entry(target):
                self._link(path, target)
            self._finish_retiring(path, to)

    def reclaim(self, step: steps.Reclaimed) -> bool:
        path, source = self._writer.locate(step.path, follow=False), self._writer.locate(step.source, follow=True)
        self._discard_staged(beside(source, "copy"))
        self._finish_retiring(path, source)
        entry = self._files.entry(path)
        if entry and entry.kind != LINK:
            if not step.leave_source and source == step.source and self._is_spare(source, path):
                self._retire(source)
                self._report.add("remove", source, "left by an interrupted move")
            return False
        original, folder = self._files.entry(source), self._files.entry(os.path.dirname(path))
        if original is None:
            raise os_error(errno.ENOENT, source)
        self._writer.admit(path)
        with self._files.locked(path):
            is_near = folder is not None and folder.device == original.device
            if step.leave_source or not is_near or not self._move_back(source, path):
                self._copy_back(source, path, step.leave_source)
        self._report.add("restore", path, f"{'copied' if step.leave_source else 'moved'} back from {source}")
        return True

    def _is_spare(self, copy: str, path: str) -> bool:
        is_apart = not is_within(copy, path) and not is_within(path, copy)
        return is_apart and self._files.entry(copy) is not None and first_difference(self._view, path, copy) is None

    def _move_back(self, source: str, path: str) -> bool:
        link = self._files.entry(path)
        if link and self._view.kind(source) == FILE:
            with contextlib.suppress(OSError):
                self._put_over_link(source, path)
                return True
        self._files.remove(path)
        try:
            return self._move_in_place(source, path)
        finally:
            if link and self._files.entry(path) is None:
                self._link(path, link.target)

    def _copy_back(self, source: str, path: str, leave_source: bool) -> None:
        staged, before = beside(path, "copy"), fingerprint(self._view, source)
        try:
            self._stage(source, staged, before, moving=not leave_source)
            self._put_over_link(staged, path)
            self._sync_folder_of(path)
        finally:
            self._discard_staged(staged)
        if not leave_source and fingerprint(self._view, source) == before:
            self._retire(source)

    def _retire(self, source: str) -> None:
        # Out of sight first: half a tree must never pass for the shared copy.
        self._files.rename(source, beside(source, "copy"))
        self._discard_staged(beside(source, "copy"))
