"""What people who have left still own. The list goes to the site's administrators, so each entry is checked first."""

import contextlib
import functools
import itertools
import stat
from typing import Iterator, List, Optional

from provision.agent.shared_walk.area_report import Remaining
from provision.agent.shared_walk.walk_file import WalkFile
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.walk.folders import Opener, Root
from provision.agent.upkeep.ranking import parent_of
from provision.agent.upkeep.usage_records import FolderUsage, OwnerUsage, Usage
from provision.agent.upkeep.usage_sums import is_below
from provision.agent.view import user_name

_LARGEST = 10


def remaining_of(
    owner: OwnerUsage, walk: WalkFile, usage: Usage, root: Optional[Root], limit: int, heartbeat: Heartbeat
) -> Remaining:
    """Without a `root`, the area is not one that the reader knows, and no entry is listed."""
    listed, name = walk.list_of(owner.owner), owner.owner
    largest: List[FolderUsage] = []
    for row in usage.folders[1:]:
        if row.owner == name and len(largest) < _LARGEST and not any(is_below(row.path, one.path) for one in largest):
            largest.append(row)
    entries: List[str] = []
    folders: List[str] = []
    if root:
        opener = Opener([root])
        entries = list(_still_there(opener, listed.entries[:limit], name, heartbeat))
        folders = list(_still_there(opener, listed.closed[:limit], name, heartbeat))
        folders += _still_there(opener, listed.trees[:limit], None, heartbeat)
    return Remaining(name, owner.bytes, owner.inodes, walk.header.foreign.get(name, 0), entries, folders, largest)


def _still_there(opener: Opener, paths: List[str], owner: Optional[str], heartbeat: Heartbeat) -> Iterator[str]:
    """Those that are reached without a link, and that belong to `owner` if one is given."""
    name_of = functools.lru_cache(maxsize=None)(user_name)
    for parent, alike in itertools.groupby(paths, parent_of):
        with contextlib.suppress(OSError):
            folder = opener.by_path(0, parent, to_read=False)
            for path in alike:
                heartbeat.checkpoint(opener.roots[0].path)
                with contextlib.suppress(OSError):
                    found = folder.lstat(path.rpartition("/")[2] or ".")
                    if name_of(found.st_uid) == owner if owner else stat.S_ISDIR(found.st_mode):
                        yield path
