"""The workers' part of measuring a tree."""

import operator
import os
import re
import stat
from typing import Any, Dict, List, NamedTuple, Sequence, Tuple

from provision.agent.tools.walk.folders import Folder, Opener
from provision.agent.tools.walk.job import Throttle, WalkJob
from provision.agent.tools.walk.listing import Listing
from provision.agent.tools.walk.tally import Tally

# The findings. `folder` is the one that they count for, which for a deep entry is one further up.
SUM = "sum"  # [SUM, folder, uid, blocks, inodes, changed, read, flags]
LINKED = "linked"  # [LINKED, folder, uid, blocks, 1, changed, read, 0, inode]: one name of a hard-linked file
LARGE = "large"  # [LARGE, path, uid, blocks, changed, inode]: a file that may be among the largest
IS_ITSELF, IS_TAGGED_CACHE = 1, 2  # the flags

LARGEST_FILES = 20
CACHE_NAME = re.compile(
    r"__pycache__|(.*[._-])?caches?|\.ipynb_checkpoints|\.triton|\.nv|torch_extensions|pkgs|huggingface|hf[_-]home"
)
_MIN_LARGE_BLOCKS = 16
_UID, _BLOCKS, _CHANGED, _READ = map(operator.attrgetter, ("st_uid", "st_blocks", "st_mtime", "st_atime"))


class UsagePlan(NamedTuple):
    measured: Sequence[Tuple[str, int]]  # folders below the root, "" first, each with how many levels to list
    depth: int  # of the deepest folders that are told apart
    finds_candidates: bool = False


class UsageCounter:
    def __init__(self, plan: Any, tally: Tally) -> None:
        self._plan, self._tally = UsagePlan(*plan), tally
        self._large: Dict[int, int] = {}  # blocks by inode, of the largest that this process has reported
        self._large_floor = _MIN_LARGE_BLOCKS

    def count(self, listing: Listing) -> List[Tuple[str, os.stat_result]]:
        """Returns the subfolders that are on the same filesystem."""
        folder, here = listing.folder, self._counted_for(listing.folder.path)
        plain = [found for found in listing.found if found.st_nlink < 2 and found.st_mode & 0o170000 != 0o040000]
        findings: List[Any] = []
        subfolders = []
        for name, found in zip(listing.names, listing.found) if len(plain) < len(listing.found) else ():
            if not stat.S_ISDIR(found.st_mode):
                if found.st_nlink > 1:
                    times = found.st_mtime, found.st_atime
                    findings.append([LINKED, here, found.st_uid, found.st_blocks, 1, *times, 0, found.st_ino])
                    findings += self._if_large(folder, name, found) if self._plan.finds_candidates else []
            elif listing.is_mount(name, found):
                self._tally.add("mounts")
            else:
                subfolders += [(name, found)] if name != "." else []
                path = folder.path_of(name)
                key = self._counted_for(path)
                findings.append([SUM, key, found.st_uid, found.st_blocks, 1, found.st_mtime, 0, int(key == path)])
        is_tagged = here == folder.path and "CACHEDIR.TAG" in listing.names
        owners, total = set(map(_UID, plain)), 0
        for uid in owners:
            own = [found for found in plain if found.st_uid == uid] if len(owners) > 1 else plain
            blocks, times = sum(map(_BLOCKS, own)), (max(map(_CHANGED, own)), max(map(_READ, own)))
            findings.append([SUM, here, uid, blocks, len(own), *times, IS_TAGGED_CACHE * is_tagged])
            total += blocks
        if self._plan.finds_candidates and total > self._large_floor and max(map(_BLOCKS, plain)) > self._large_floor:
            for name, found in zip(listing.names, listing.found):
                findings += self._if_large(folder, name, found) if found.st_nlink < 2 else []
        self._tally.find(findings)
        return subfolders

    def _counted_for(self, path: str) -> str:
        """A cache is told apart however deep it lies."""
        depth = self._plan.depth
        if path.count("/") < depth:
            return path
        names = path.split("/")
        for level, name in enumerate(names, 1) if self._plan.finds_candidates else ():
            if CACHE_NAME.fullmatch(name):
                return "/".join(names[: max(level, depth)])
        return "/".join(names[:depth])

    def _if_large(self, folder: Folder, name: str, found: os.stat_result) -> List[Any]:
        if found.st_blocks <= self._large_floor or not stat.S_ISREG(found.st_mode) or is_in_git(folder.path):
            return []
        # Replaced and never changed in place, as several threads come here.
        large = {**self._large, found.st_ino: found.st_blocks}
        if len(large) > 2 * LARGEST_FILES:
            large = dict(sorted(large.items(), key=lambda file: -file[1])[:LARGEST_FILES])
            self._large_floor = min(large.values())
        self._large = large
        return [[LARGE, folder.path_of(name), found.st_uid, found.st_blocks, found.st_mtime, found.st_ino]]


def is_in_git(path: str) -> bool:
    """Nobody should be told to delete a part of a repository."""
    return ".git/" in path + "/"


class UsageJob(WalkJob):
    def __init__(self, plan: Any, opener: Opener, tally: Tally, throttle: Throttle) -> None:
        super().__init__(plan, opener, tally, throttle)
        self._counter = UsageCounter(plan, tally)

    def visit(self, folder: Folder, names: List[str], may_chdir: bool) -> List[str]:
        self.tally.add("scanned", len(names))
        return [name for name, _ in self._counter.count(Listing(self, folder, names, may_chdir))]
