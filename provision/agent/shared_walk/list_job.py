"""The workers' part of syncing from a teammate's list. It names where to look, and decides nothing: each entry, and
each folder on the way to it, gets the same checks as in a whole walk."""

import errno
import re
import stat
from typing import Any, List, Optional

from provision.agent.protocol import STATUS_FOLDER
from provision.agent.tools.walk.folders import Folder, Opener
from provision.agent.tools.walk.job import ENTER, Order, Throttle
from provision.agent.tools.walk.listing import Listing
from provision.agent.tools.walk.tally import Tally
from provision.agent.upkeep.exclusions import Exclusions
from provision.agent.upkeep.fix import Fix
from provision.agent.upkeep.perms_job import PRIVATE_FILES, PRIVATE_FOLDERS, PermsJob

LOOK = "look"  # an item of an ACT order: [LOOK, folder, names, whether to walk those that are folders]

_OPEN_FOLDERS = 4
_LIKE_PRIVATE = re.compile(PRIVATE_FILES.pattern, PRIVATE_FILES.flags | re.IGNORECASE)
_NO_SUCH_NAME = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)


class ListJob(PermsJob):
    def __init__(self, plan: Any, opener: Opener, tally: Tally, throttle: Throttle) -> None:
        super().__init__(plan, opener, tally, throttle)
        protected = [*self._policy.exclude, *self._policy.left_out, *PRIVATE_FOLDERS, STATUS_FOLDER]
        self._like_protected = Exclusions(protected, opener, ignore_case=True)

    def act(self, items: List[Any]) -> List[Order]:
        if items[0][0] != LOOK:
            return super().act(items)
        way: List[Folder] = []
        further: List[Order] = []
        for _, path, names, descends in items:
            self.throttle.spend(len(names))
            try:
                folder = self._reach(way, path)
                subfolders = self.visit(folder, self._as_spelt(folder, names), False) if folder else []
            except OSError as error:
                self.note_error(0, path, error)
                continue
            further += [[ENTER, 0, folder.path_of(name)] for name in subfolders] if folder and descends else []
        return further

    def _reach(self, way: List[Folder], path: str) -> Optional[Folder]:
        """The folder, if a whole walk would enter it. `way` keeps the last few, as the next one is usually near."""
        while way and way[-1].path and not f"{path}/".startswith(f"{way[-1].path}/"):
            way.pop()
        if not way:
            way.append(self.opener.by_path(0, ""))
        for name in filter(None, path[len(way[-1].path) :].split("/")):
            if not self._is_entered(way[-1], name):
                return None
            way.append(self.opener.child(way[-1], name))
            del way[:-_OPEN_FOLDERS]
        return way[-1]

    def _is_entered(self, folder: Folder, name: str) -> bool:
        if self._excluded(folder, [name]):
            return False
        listing = Listing(self, folder, self._as_spelt(folder, [name]), False)
        return any(
            stat.S_ISDIR(found.st_mode) and not self._why_out_of_bounds(listing, name, found) for found in listing.found
        )

    def _as_spelt(self, folder: Folder, names: List[str]) -> List[str]:
        """Where a filesystem ignores case, ID_RSA would lead to a key, past the rule for id_rsa."""
        doubtful = self._like_protected.among(folder, names).union(filter(_LIKE_PRIVATE.fullmatch, names))
        if doubtful:
            doubtful.difference_update(self.opener.child(folder, ".").names())
        return [name for name in names if name not in doubtful]

    def _note_foreign(self, fix: Fix) -> None:
        """The walker counts those."""

    def note_error(self, root: int, path: str, error: OSError) -> None:
        super().note_error(root, path, FileNotFoundError(errno.ENOENT, "") if error.errno in _NO_SUCH_NAME else error)
