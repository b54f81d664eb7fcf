"""What people who have left still own. The list goes to the site's administrators, so each entry is checked first."""

import contextlib
import functools
import itertools
from typing import Iterator, List, Optional

from provision.agent.shared_walk.area_report import Remaining
from provision.agent.shared_walk.walk_file import WalkFile
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.walk.folders import Opener, Root
from provision.agent.upkeep.ranking import parent_of
from provision.agent.upkeep.usage_records import FolderUsage, OwnerUsage, Usage
from provision.agent.upkeep.usage_sums import is_below
from provision.agent.view import user_name

_LARGEST = 100


def remaining_of(
    owner: OwnerUsage, walk: WalkFile, usage: Usage, root: Optional[Root], limit: int, heartbeat: Heartbeat
) -> Remaining:
    """Without a `root`, the area is not one that the reader knows, and no entry is listed."""
    listed, name = walk.list_of(owner.owner), owner.owner
    largest: List[FolderUsage] = []
    for row in usage.folders[1:]:
        if row.owner == name and len(largest) < _LARGEST and not any(is_below(row.path, one.path) for one in largest):
            largest.append(row)

    def checked(paths: List[str]) -> List[str]:
        return list(_still_theirs(Opener([root]), paths[:limit], name, heartbeat)) if root else []

    theirs = set(checked([row.path for row in largest]))
    entries, folders = checked(listed.entries), checked(listed.closed + listed.trees)
    wrong, largest = walk.header.foreign.get(name, 0), [row for row in largest if row.path in theirs]
    return Remaining(name, owner.bytes, owner.inodes, wrong, entries, folders, largest)


def _still_theirs(opener: Opener, paths: List[str], owner: str, heartbeat: Heartbeat) -> Iterator[str]:
    """Those that are reached without a link or a mount, and that belong to `owner`."""
    name_of = functools.lru_cache(maxsize=None)(user_name)
    for parent, alike in itertools.groupby(paths, parent_of):
        with contextlib.suppress(OSError):
            folder = opener.on_same_filesystem(0, parent)
            for path in alike:
                heartbeat.checkpoint(opener.roots[0].path)
                with contextlib.suppress(OSError):
                    if name_of(folder.lstat(path.rpartition("/")[2] or ".").st_uid) == owner:
                        yield path
