"""The workers' part of undoing a permission sync."""

import stat
from typing import Any, List

from provision.agent.tools.walk.folders import is_gone
from provision.agent.tools.walk.job import Order, WalkJob
from provision.agent.upkeep.fix import Fix, Handle, HandleOpener


class CheckRestoreJob(WalkJob):
    """Counts what can be restored, and changes nothing."""

    def act(self, items: List[Any]) -> List[Order]:
        finder = HandleOpener(self.opener)
        for fix in map(Fix._make, items):
            path = self.opener.full_path(fix.root, fix.path)
            try:
                with finder.handle(fix) as entry:
                    self._restore(entry, fix, path)
            except OSError as error:
                self.tally.note("gone" if is_gone(error) else "left", path, error.strerror or "")
        return []

    def _restore(self, entry: Handle, fix: Fix, path: str) -> None:
        found = entry.stat()
        access = (found.st_mode, "" if stat.S_ISLNK(found.st_mode) else entry.acl())
        old_access, new_access = (fix.old_mode, fix.old_acl), (fix.new_mode, fix.new_acl)
        if (access, found.st_gid) == (old_access, fix.old_gid):
            return
        # A run that was killed may have got as far as the group.
        is_as_left = access in (old_access, new_access) and found.st_gid in (fix.old_gid, fix.new_gid)
        if (found.st_ino, found.st_uid) != (fix.inode, fix.uid) or not is_as_left:
            self.tally.note("left", path, "it was changed after the run")
            return
        self._put_back(entry, fix, access != old_access, found.st_gid != fix.old_gid)
        back = Fix(*fix[:6], access[0], found.st_gid, access[1], fix.old_mode, fix.old_gid, fix.old_acl)
        self.tally.note("restored", path, back.detail)

    def _put_back(self, entry: Handle, fix: Fix, access: bool, group: bool) -> None:
        pass


class RestoreJob(CheckRestoreJob):
    def _put_back(self, entry: Handle, fix: Fix, access: bool, group: bool) -> None:
        if access:  # first, as the old group must never get what was meant for the new one
            entry.set_access(fix.old_mode, fix.old_acl)
        if group:
            entry.set_group(fix.old_gid)
            if fix.old_mode & stat.S_ISGID and not entry.stat().st_mode & stat.S_ISGID:
                entry.set_access(fix.old_mode, fix.old_acl)
