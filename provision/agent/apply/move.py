"""Moving a file or tree elsewhere and leaving a link, so that a kill at any point loses nothing.

Across filesystems: copy under a hidden name, verify, publish without overwriting, swap the link in, see that the
source has not changed, and only then retire it. The hidden names are fixed, so a rerun finds them and finishes the job:

  copy   beside the destination: unverified, and thrown away
  old    beside the source: the whole source, which may hold changes that its copy lacks
  spent  beside the source: what is left of it, all of which is in the published copy

A file's name always leads to its bytes. A folder's name is missing for a moment, as no rename swaps it for a link.
"""

import contextlib
import errno
import itertools
import os
from typing import Callable, Optional, Set

from provision.agent import steps
from provision.agent.apply.source_removal import retire
from provision.agent.apply.writer import Writer
from provision.agent.failure import NO_ROOM, Failure, ignoring
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Metadata, beside
from provision.agent.journal.recorder import MAX_UNDO_ENTRIES
from provision.agent.system.same_storage import require_apart
from provision.agent.system.trees import (
    copy_tree,
    discard,
    fingerprint,
    first_clash,
    first_difference,
    first_missing,
    first_mounted,
    own_attributes,
    require_movable,
    under,
)


class Mover:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._files, self._view, self._report = writer.files, writer.view, writer.report

    def adopt(self, step: steps.Adopted) -> bool:
        path, to = self._writer.locate(step.path, follow=False), self._writer.locate(step.to, follow=True)
        target = os.path.join(self._view.folder, step.to)
        finished = self.finish_retiring(path, to)
        if self._view.kind(path, follow=False) not in (None, LINK):
            require_apart(self._files, path, to)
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
        self.link(path, target)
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
        entry, shared, staged = self._files.entry(path), self._files.entry(to), beside(to, "copy")
        assert entry and shared

        def give_back() -> None:
            if self._files.entry(to) is None and not displaced:
                self._files.make_directory(to, Metadata(mode=shared.mode, gid=shared.gid))
            elif self._files.entry(to) is None and displaced and self._files.entry(displaced):
                self._files.rename(displaced, to)

        def stage() -> None:
            """Only trying the rename tells that it takes a copy, as it does across project quotas."""
            give_back()
            self.stage(path, staged, before, moving=True)
            self._files.rename(to, displaced) if displaced else self._files.remove(to)

        is_far = entry.device != shared.device
        try:
            if is_far:
                self.stage(path, staged, before, moving=True)
            if displaced:
                self._writer.renamed(steps.Renamed(to, displaced))
            else:
                self._remove_empty(to)
            self._announce("adopted", path, to, target=target, displaced=displaced)
            if is_far or not self._move_near(path, to, target):
                self._publish(path, to, target, before, (lambda: None) if is_far else stage)
            self._report.add("move", path, f"-> {to}")
        except BaseException:
            with contextlib.suppress(OSError):
                give_back()
            raise
        finally:
            self.discard_staged(staged)

    def _move(self, path: str, to: str, target: str, before: str, **noted: object) -> None:
        if self._files.entry(to):
            self._merge(path, to, target, before, **noted)
            return
        self._announce("adopted", path, to, target=target, **noted)
        if not self._move_near(path, to, target):
            self._publish(path, to, target, before, lambda: self.stage(path, beside(to, "copy"), before, moving=True))
        self._report.add("move", path, f"-> {to}")

    def _announce(self, kind: str, path: str, to: str, **noted: object) -> None:
        if self._view.kind(path, follow=False) == DIRECTORY and not self._files.names(path):
            noted["empty"] = True
        self._writer.recorder.moving(kind, path, to, **noted)

    def _merge(self, path: str, to: str, target: str, before: str, **noted: object) -> None:
        clash = first_clash(self._view, path, to)
        if clash:
            raise Failure(f"{path} and {to} differ, first at {clash}; both were left as they are")
        require_movable(self._view, path, copying=False)
        mounted = first_mounted(self._view, path, to)
        if mounted:
            raise Failure(f"{mounted} is a mounted filesystem, so {path} was not merged into {to}; unmount it first")
        noted["own"] = list(itertools.islice(own_attributes(self._view, path, to), MAX_UNDO_ENTRIES))
        is_folder = self._view.kind(path, follow=False) == DIRECTORY
        ours, theirs = (set(self._files.names(side) if is_folder else []) for side in (path, to))
        if ours != theirs:
            noted["names"] = sorted(ours)
        self._announce("merged", path, to, target=target, **noted)
        self.discard_staged(beside(to, "copy"))
        if ours - theirs:
            self._add_to(to, path, ours - theirs, before)
        self._swap(path, to, target, before, is_our_copy=False)
        self._report.add("merge", path, f"-> {to}")

    def _add_to(self, to: str, path: str, names: Set[str], before: str) -> None:
        """Copies them together, which keeps the hard links among them."""
        staged = beside(to, "copy")
        try:
            self.stage(path, staged, before, moving=True, only=names)
            self._files.set_metadata(staged, Metadata(mode=0o700))
            for name, entry in list(self._view.entries(staged)):
                old, new = os.path.join(staged, name), os.path.join(to, name)
                is_closed = entry.kind == DIRECTORY and not entry.mode & 0o200  # and so can't get another parent
                if is_closed:
                    self._files.set_metadata(old, Metadata(mode=entry.mode | 0o200))
                self._files.rename(old, new)
                if is_closed:
                    self._files.set_metadata(new, Metadata(mode=entry.mode))
            self.sync_folder_of(os.path.join(to, "."))
        finally:
            self.discard_staged(staged)

    def _move_near(self, path: str, to: str, target: str) -> bool:
        """Move and link without a copy. False if that can't be done."""
        if self._link_over_file(path, target, to):
            return True
        if not self.move_in_place(path, to):
            return False
        self._link_or_return(path, target, to)
        return True

    def _link_over_file(self, path: str, target: str, new_name: str) -> bool:
        """Give a file another name, then put the link in its place in one step. False if that can't be done here."""
        if self._view.kind(path, follow=False) != FILE:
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

    def put_over_link(self, source: str, path: str) -> None:
        self._files.expire(path)
        if self._view.kind(path, follow=False) == LINK:
            if self._view.kind(source, follow=False) == FILE:
                self._files.replace(source, path)
                return
            self._files.remove(path)
        self._files.rename(source, path)

    def sync_folder_of(self, path: str) -> None:
        """Before the source goes: two filesystems keep no common order across a power cut."""
        self._files.sync_folder(os.path.dirname(path))

    def move_in_place(self, path: str, to: str) -> bool:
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

    def _publish(self, path: str, to: str, target: str, before: str, stage: Callable[[], None]) -> None:
        staged = beside(to, "copy")
        try:
            stage()
            self._files.rename(staged, to)
            self.sync_folder_of(to)
        finally:
            self.discard_staged(staged)
        self._swap(path, to, target, before, is_our_copy=True)

    def stage(self, source: str, staged: str, before: str, moving: bool, only: Optional[Set[str]] = None) -> None:
        self.discard_staged(staged)
        require_movable(self._view, source, copying=True, removing=moving, only=only)
        if self._files.clone(source, staged, only):
            return
        copy_tree(self._files, self._view, source, staged, only)
        names = [""] if only is None else sorted(only & set(self._files.names(source)))
        differences = (first_difference(self._view, under(source, name), under(staged, name)) for name in names)
        difference = next(filter(None, differences), None)
        if fingerprint(self._view, source) != before:
            raise Failure(f"{source} changed while it was copied, so it was left in place; run again when it is idle")
        if difference:
            raise Failure(f"the copy of {difference} came out different, so {source} was left in place")

    def discard_staged(self, staged: str) -> None:
        discard(self._files, self._view, staged)
        self._files.remove(beside(staged, "new"))

    def _swap(self, path: str, to: str, target: str, before: str, is_our_copy: bool) -> None:
        """Put the link in the place of a source whose copy is published."""
        retired, spent = beside(path, "old"), beside(path, "spent")
        is_file = self._link_over_file(path, target, retired)
        if not is_file:
            self._files.rename(path, retired)
        try:
            self._files.expire()
            missing = first_missing(self._view, retired, to, only=() if is_our_copy else None)
            if missing:
                raise Failure(f"{missing} went when {path} was set aside, so they are one place; nothing was moved")
            aside = self._files.fresh_entry(retired)
            is_linked = is_file or self._link_if_room(path, target)  # first, as the next look may take minutes
            if aside is None or fingerprint(self._view, retired) != before:
                raise Failure(
                    f"{path} changed while it was moved, so both copies were kept; when it is idle, "
                    f"run again with on_conflict: keep_local, or remove the older copy {to}"
                )
        except BaseException:
            if self._view.kind(path, follow=False) in (None, LINK):
                self.put_over_link(retired, path)
            raise
        if not is_file:
            self._files.rename(retired, spent)
        try:
            retire(self._files, self._view, retired if is_file else spent, path, to, aside.ctime_ns + is_file)
        except Failure:
            self._report.add("move", path, f"-> {to}")
            raise
        finally:
            if not is_linked:
                self.link(path, target)

    def _link_if_room(self, path: str, target: str) -> bool:
        """A full home has room for the link only once the source has gone."""
        with ignoring(NO_ROOM):
            self.link(path, target)
            return True
        return False

    def _link_or_return(self, path: str, target: str, moved: str) -> None:
        try:
            self.link(path, target)
        except OSError:
            with contextlib.suppress(OSError):
                self._files.rename(moved, path)
            raise

    def link(self, path: str, target: str) -> None:
        """Takes no lock, for which a full home has no room. Another target on this home may make the same link."""
        self._files.expire(path)
        entry = self._files.entry(path)
        with contextlib.suppress(FileExistsError):
            if entry is None or (entry.kind == LINK and entry.target != target):
                self._files.make_link(path, target, Metadata())
        entry = self._files.entry(path)
        if entry is None or entry.target != target:
            raise Failure(f"{path} was made anew while it was moved; stop what writes there, and run again")

    def finish_retiring(self, path: str, to: str) -> bool:
        """Deal with a source that a killed run had set aside."""
        retired, spent = beside(path, "old"), beside(path, "spent")
        if self._files.entry(retired) is None and self._files.entry(spent) is None:
            return False
        with self._files.locked(to):
            self._files.expire()  # it may be another machine's move, which has just ended
            if self._files.entry(retired) and self._is_vacant(path, retired):
                if self._files.entry(path):
                    self._files.remove(retired)
                else:
                    self._files.rename(retired, path)
            elif self._files.entry(retired) and first_difference(self._view, retired, to, theirs_may_hold_more=True):
                raise Failure(f"an interrupted move left {retired}, which differs from {to}; merge or remove it")
            left = [name for name in (retired, spent) if self._files.entry(name) and self._files.entry(to)]
            link = self._files.entry(path)
            for name in left:
                require_apart(self._files, name, to)
                # Since the link was made, people may have changed the copy.
                is_checked = name == spent and link and link.kind == LINK
                retire(self._files, self._view, name, path, to, link.ctime_ns + 1 if link and is_checked else 0)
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
            self.discard_staged(beside(to, "copy"))
            has_left = self._files.entry(beside(path, "old")) is None and self._files.entry(path) is None
            if has_left and self._files.entry(to) and self._view.entry(target):
                self.link(path, target)
            self.finish_retiring(path, to)
