"""Moves a file or tree and leaves a link in its place, so that a kill at any point loses nothing.

Across filesystems: copy under a hidden name, verify, publish without overwriting, put the link in place, check that
the source has not changed, and only then remove it. The hidden names are fixed, so a rerun finds them and finishes:

  copy   beside the destination: unverified, and thrown away
  old    beside the source: the whole source, which may hold changes that its copy lacks
  spent  beside the source: what is left of it, all of which is in the published copy

A file is readable under its name throughout. A folder is missing for a moment: no rename can replace it with a link.
"""

import contextlib
import errno
import os
from typing import Callable, Optional, Set

from provision.agent.apply.source_removal import remove_source
from provision.agent.apply.writer import Writer
from provision.agent.failure import NO_ROOM, Failure, ignoring
from provision.agent.filesystem import DIRECTORY, FILE, LINK, Metadata, beside, under
from provision.agent.system import trees
from provision.agent.system.same_storage import require_apart


class Relocator:
    """The filesystem work of a move, in either direction. The caller checks and journals it."""

    def __init__(self, writer: Writer) -> None:
        self._files, self._view, self._report = writer.files, writer.view, writer.report

    def move_without_copy(self, path: str, to: str, target: str) -> bool:
        """Move and link without a copy. False if that can't be done."""
        if self._link_over_file(path, target, to):
            return True
        if not self.move_in_place(path, to):
            return False
        try:
            self.link(path, target)
        except OSError:
            with contextlib.suppress(OSError):
                self._files.rename(to, path)
            raise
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

    def move_in_place(self, path: str, to: str) -> bool:
        """Move within one filesystem. False if a copy is needed, as it also is across project quotas."""
        if self._view.kind(path, follow=False) == DIRECTORY and not self._files.may(path, os.W_OK):
            return False  # a read-only folder can't be moved to another folder
        with ignoring((errno.EXDEV,)):
            self._files.rename(path, to)
            return True
        return False

    def publish(self, path: str, to: str, target: str, before: str, stage: Callable[[], None]) -> None:
        staged = beside(to, "copy")
        try:
            stage()
            self._files.rename(staged, to)
            self._files.sync_folder(os.path.dirname(to))  # or a power cut could keep only the removal of the source
        finally:
            self.discard_staged(staged)
        self.swap(path, to, target, before, is_our_copy=True)

    def stage(self, source: str, staged: str, before: str, moving: bool, only: Optional[Set[str]] = None) -> None:
        self.discard_staged(staged)
        trees.require_movable(self._view, source, copying=True, removing=moving, only=only)
        if self._files.clone(source, staged, only):
            return
        trees.copy_tree(self._files, self._view, source, staged, only)
        names = [""] if only is None else sorted(only & set(self._files.names(source)))
        differences = (trees.first_difference(self._view, under(source, name), under(staged, name)) for name in names)
        difference = next(filter(None, differences), None)
        if trees.fingerprint(self._view, source) != before:
            raise Failure(f"{source} changed while it was copied, so it was left in place; run again when it is idle")
        if difference:
            raise Failure(f"the copy of {difference} came out different, so {source} was left in place")

    def discard_staged(self, staged: str) -> None:
        trees.discard(self._files, self._view, staged)
        self._files.remove(beside(staged, "new"))

    def swap(self, path: str, to: str, target: str, before: str, is_our_copy: bool) -> None:
        """Put the link in the place of a source whose copy is published."""
        old, spent = beside(path, "old"), beside(path, "spent")
        is_file = self._link_over_file(path, target, old)
        if not is_file:
            self._files.rename(path, old)
        try:
            self._files.expire()
            missing = trees.first_missing(self._view, old, to, only=() if is_our_copy else None)
            if missing:
                raise Failure(
                    f"{missing} disappeared when {path} was renamed, so both are the same storage; nothing was moved"
                )
            aside = self._files.fresh_entry(old)
            is_linked = is_file or self._link_if_room(path, target)  # first: the next check may take minutes
            if aside is None or trees.fingerprint(self._view, old) != before:
                raise Failure(
                    f"{path} changed while it was moved, so both copies were kept; when it is idle, "
                    f"run again with on_conflict: keep_local, or remove the older copy {to}"
                )
        except BaseException:
            if self._view.kind(path, follow=False) in (None, LINK):
                self.put_over_link(old, path)
            raise
        if not is_file:
            self._files.rename(old, spent)
        try:
            remove_source(self._files, self._view, old if is_file else spent, path, to, aside.ctime_ns + is_file)
        except BaseException:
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

    def link(self, path: str, target: str) -> None:
        """Takes no lock, because a full home has no room for one. Another target may make the same link."""
        self._files.expire(path)
        entry = self._files.entry(path)
        with contextlib.suppress(FileExistsError):
            if entry is None or (entry.kind == LINK and entry.target != target):
                self._files.make_link(path, target, Metadata())
        entry = self._files.entry(path)
        if entry is None or entry.target != target:
            raise Failure(f"{path} was created again while it was moved; stop what writes there, and run again")

    def finish_interrupted(self, path: str, to: str) -> bool:
        """Restores or removes a source that a killed run left under a hidden name."""
        old, spent = beside(path, "old"), beside(path, "spent")
        if self._files.entry(old) is None and self._files.entry(spent) is None:
            return False
        with self._files.locked(to):
            self._files.expire()  # it may be another machine's move, which has just ended
            if self._files.entry(old) and self._is_free(path, old):
                if self._files.entry(path):
                    self._files.remove(old)
                else:
                    self._files.rename(old, path)
            elif self._files.entry(old) and trees.first_difference(self._view, old, to, theirs_may_hold_more=True):
                raise Failure(f"an interrupted move left {old}, which differs from {to}; merge or remove it")
            left = [name for name in (old, spent) if self._files.entry(name) and self._files.entry(to)]
            link = self._files.entry(path)
            for name in left:
                require_apart(self._files, name, to)
                # Since the link was made, people may have changed the copy.
                is_checked = name == spent and link and link.kind == LINK
                remove_source(self._files, self._view, name, path, to, link.ctime_ns + 1 if link and is_checked else 0)
                self._report.add("remove", name, "left by an interrupted move")
        return bool(left)

    def _is_free(self, path: str, old: str) -> bool:
        """A file is renamed by giving it a second name first, so a kill can leave both."""
        here, there = self._files.entry(path), self._files.entry(old)
        return here is None or (there is not None and here.same_inode(there))

    def recover(self, path: str, to: str, target: str, was_locked: bool) -> None:
        """After a kill during a move: restores the source or makes its link, and removes our hidden names."""
        hidden = (beside(path, "old"), beside(path, "spent"), beside(to, "copy"))
        if not was_locked and not any(map(self._files.entry, hidden)):
            return
        with self._files.locked(to):
            self.discard_staged(beside(to, "copy"))
            has_left = self._files.entry(beside(path, "old")) is None and self._files.entry(path) is None
            if has_left and self._files.entry(to) and self._view.entry(target):
                self.link(path, target)
            self.finish_interrupted(path, to)
