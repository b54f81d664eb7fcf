"""The workers' part of the team's walk: permissions, usage and clones, from one look at each entry."""

import os
from typing import Any, List, Optional

from provision.agent.shared_walk.owner_lists import CLONE, CLOSED, ENTRY, EVERYONE, TREE
from provision.agent.system.acl import ATTRIBUTE, group_can_list
from provision.agent.tools.walk.folders import Folder, Opener, is_gone
from provision.agent.tools.walk.job import ENTER, Order, Throttle
from provision.agent.tools.walk.listing import Listing
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.fix import Fix
from provision.agent.upkeep.perms_job import PermsJob, Subfolder
from provision.agent.upkeep.usage_job import UsageCounter

# The walk has the area as each of three roots. An order names its root, so a folder hands its treatment down.
SYNCED = 0  # synced, measured and published
MEASURED = 1  # left out of the sync, but measured and published
PRIVATE = 2  # closed to the group: only synced, as far as this account can enter it

LISTED = "listed"  # a finding: [LISTED, uid, kind of line, path]


class TeamWalkJob(PermsJob):
    """Its findings are fixes, those of a UsageCounter, LISTED ones, and ENTER orders."""

    def __init__(self, plan: Any, opener: Opener, tally: Tally, throttle: Throttle) -> None:
        policy, usage, self._group = plan
        super().__init__(policy, opener, tally, throttle)
        self._counter = UsageCounter(usage, tally)

    def visit(self, folder: Folder, names: List[str], may_chdir: bool) -> List[str]:
        if folder.root == PRIVATE:
            return super().visit(folder, names, may_chdir)
        listing = Listing(self, folder, names, may_chdir)
        subfolders, synced = self._counter.count(listing), {}
        if ".git" in names or ("HEAD" in names and "/.git/" not in f"/{folder.path}/"):
            self._note_clone(folder, ".git" if ".git" in names else "objects")
        if folder.root == SYNCED:
            excluded = self._excluded(folder, names)
            listing.drop(excluded)
            synced = {one.name: one for one in self._check(listing, len(names) - len(excluded))}
        return [name for name, found in subfolders if self._goes_on(folder, name, found, synced.get(name))]

    def _note_clone(self, folder: Folder, telltale: str) -> None:
        """Its owner's job takes a closer look."""
        try:
            folder.lstat(telltale)
            self.tally.find([[LISTED, folder.lstat(".").st_uid, CLONE, folder.path]])
        except OSError:
            return

    def _goes_on(self, folder: Folder, name: str, found: os.stat_result, synced: Optional[Subfolder]) -> bool:
        """Whether a subfolder is entered now, and treated as this folder is."""
        if synced and synced.fix and self._must_fix_first(synced.fix):
            return False
        path = folder.path_of(name)
        try:
            acl = synced.acl if synced else folder.xattr(name, ATTRIBUTE)
        except OSError as error:
            self.note_error(MEASURED, path, error)
            return False
        if not group_can_list(self._group, found.st_mode, found.st_gid, acl):
            self._note_closed(found.st_uid, path)
            self.tally.find([[ENTER, PRIVATE, path]] if synced else [])
            # Some members can write in it, by an ACL or as another group, and so may own entries there.
            self.tally.find([[LISTED, EVERYONE, TREE, path]] if synced and found.st_mode & 0o022 else [])
            return False
        if synced is None and folder.root == SYNCED:
            self.tally.find([[ENTER, MEASURED, path]])
            return False
        return True

    def _note_closed(self, uid: int, path: str) -> None:
        self.tally.add("uncounted")
        self.tally.find([[LISTED, uid, CLOSED, path]])

    def _must_fix_first(self, fix: Fix) -> bool:
        is_closed = fix.root == SYNCED and fix.is_folder and not self._can_list(fix.old_mode, fix.old_gid, fix.old_acl)
        return super()._must_fix_first(fix) or (is_closed and fix.name != ".")

    def _can_list(self, mode: int, gid: int, acl: str) -> bool:
        return group_can_list(self._group, mode, gid, bytes.fromhex(acl))

    def further_work(self, fix: Fix, is_done: bool) -> List[Order]:
        if fix.root == SYNCED:
            if is_done and self._can_list(fix.new_mode, fix.new_gid, fix.new_acl):
                return [[ENTER, SYNCED, fix.path]]
            self._note_closed(fix.uid, fix.path)
        return [[ENTER, PRIVATE, fix.path]]

    def _count_scanned(self, folder: Folder, count: int) -> None:
        super()._count_scanned(folder, count)
        if folder.root == PRIVATE:
            self.tally.add("scanned in private", count)

    def _note_foreign(self, fix: Fix) -> None:
        if fix.root == SYNCED:
            super()._note_foreign(fix)
            self.tally.find([[LISTED, fix.uid, ENTRY, fix.path]] if fix.links < 2 else [])

    def note_error(self, root: int, path: str, error: OSError) -> None:
        if root != MEASURED:
            super().note_error(root, path, error)
        owner = None if root == PRIVATE or is_gone(error) else self._owner_near(root, path)
        if owner is not None:  # the group may be able to read it, but this account is not
            self._note_closed(owner, path)
