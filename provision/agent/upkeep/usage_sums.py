"""Adds up what the workers measured, by folder and by owner, in bounded memory."""

import functools
import itertools
import os
import time
from typing import Any, Dict, Iterator, List, Optional, Tuple

from provision.agent.protocol import STATUS_FOLDER
from provision.agent.tools.walk.coordinator import Walk
from provision.agent.tools.walk.external_sort import SortedLines
from provision.agent.tools.walk.tally import decode, encode
from provision.agent.upkeep.ranking import Ranking, depth_of, most_specific
from provision.agent.upkeep.usage_job import (
    CACHE_NAME,
    IS_ITSELF,
    IS_TAGGED_CACHE,
    LARGE,
    LARGEST_FILES,
    LINKED,
    UsagePlan,
    is_in_git,
)
from provision.agent.upkeep.usage_records import (
    UNTOUCHED_DAYS,
    Candidates,
    FileUsage,
    FolderUsage,
    Measured,
    OwnerUsage,
    Usage,
)
from provision.agent.view import user_name

LISTED_FOLDERS = 100  # at each level, the largest by bytes, and as many by inodes
_TREE_FOLDERS = 1000  # the same, at any level
_CANDIDATES = 10
_HELD_FOLDERS = 20000
_BLOCK_BYTES = 512
_MAX_PATH = 4096


def by_bytes(row: Any) -> Tuple[int, int, str]:
    """For a FolderUsage or an OwnerUsage. A folder comes before those in it."""
    return -row.bytes, -row.inodes, row[0]


def by_inodes(row: Any) -> Tuple[int, int, str]:
    return -row.inodes, -row.bytes, row[0]


def is_below(path: str, folder: str) -> bool:
    """Of relative paths, with "" for the root. A folder is below itself."""
    return not folder or path == folder or path.startswith(folder + "/")


class _Sum:
    __slots__ = ("blocks", "changed", "flags", "inodes", "path", "read", "uid", "untouched")

    def __init__(self, path: str) -> None:
        self.path = path
        self.uid = self.blocks = self.inodes = self.flags = 0
        self.changed = self.read = 0.0
        self.untouched: Optional[Ranking[FolderUsage]] = None  # subfolders, unless it turns out untouched itself

    def add(self, uid: int, blocks: int, inodes: int, changed: float, read: float, flags: int) -> None:
        self.blocks += blocks
        self.inodes += inodes
        if changed > self.changed:
            self.changed = changed
        if read > self.read:
            self.read = read
        if flags:
            self.flags |= flags
            self.uid = uid if flags & IS_ITSELF else self.uid

    def values(self) -> Tuple[int, int, int, float, float, int]:
        return self.uid, self.blocks, self.inodes, self.changed, self.read, self.flags


class UsageSums:
    def __init__(self, walk: Walk, plan: UsagePlan) -> None:
        self._walk, self._plan = walk, plan
        self._owners: List[Dict[int, List[int]]] = [{} for _ in plan.measured]
        self._folders: Dict[str, _Sum] = {}  # with what lies directly in each
        self._spilled, self._linked, self._has_spilled = SortedLines(), SortedLines(), False
        self._large: Dict[int, List[Any]] = {}  # by inode

    def add(self, finding: List[Any]) -> None:
        if self._plan.finds_candidates and is_below(finding[1], STATUS_FOLDER):
            if finding[0] != LARGE:  # it counts, but is no place to look for growth or for what might go
                self._add("", finding[2], finding[3], finding[4], 0, 0, 0)
        elif finding[0] == LINKED:
            self._linked.add(b"%x " % finding[-1] + encode(finding[1:-1]))
        elif finding[0] == LARGE:
            self._large[finding[-1]] = min(finding, self._large.get(finding[-1], finding))
            if len(self._large) > 10 * LARGEST_FILES:
                self._large = {file[-1]: file for file in self._largest_files()}
        else:
            self._add(*finding[1:])

    def _add(self, path: str, uid: int, blocks: int, inodes: int, changed: float, read: float, flags: int) -> None:
        for (folder, _), owners in zip(self._plan.measured, self._owners):
            if is_below(path, folder):
                total = owners.setdefault(uid, [0, 0])
                total[0] += blocks
                total[1] += inodes
        if path not in self._folders:
            if len(self._folders) >= _HELD_FOLDERS:
                self._spill()
            self._folders[path] = _Sum(path)
        self._folders[path].add(uid, blocks, inodes, changed, read, flags)

    def _spill(self) -> None:
        for path, total in self._folders.items():
            self._spilled.add(encode([path + "/" * bool(path), *total.values()]))
        self._folders, self._has_spilled = {}, True

    def _sorted_sums(self) -> Iterator[Tuple[str, Any]]:
        """Sorted with a final slash, all that is below a folder stands together."""
        if not self._has_spilled:
            paths = sorted(self._folders, key=lambda path: path and path + "/")
            return ((path, self._folders[path].values()) for path in paths)
        self._spill()
        return ((row[0][:-1], row[1:]) for row in map(decode, self._spilled.drain()))

    def _largest_files(self) -> List[List[Any]]:
        return sorted(self._large.values(), key=lambda file: (-file[3], file[1]))[:LARGEST_FILES]

    def usage(self) -> Usage:
        """Call it once, after the walk."""
        # A hard-linked file counts once, for the first of its folders in sort order.
        for _, lines in itertools.groupby(self._linked.drain(), lambda line: line[: line.index(b" ")]):
            self._walk.checkpoint()
            self._add(*decode(next(lines).partition(b" ")[2]))
        tree, tally = _Tree(self._plan), self._walk.tally
        for count, (path, values) in enumerate(self._sorted_sums()):
            if not count % 1000:
                self._walk.checkpoint()
            tree.enter(path).add(*values)
        folders = tree.finish()
        measured = [
            Measured(path, _owner_rows(owners), [levels.get(level, 0) for level in range(1, min(depth, 4096) + 1)])
            for (path, depth), owners, levels in zip(self._plan.measured, self._owners, tree.counts)
        ]
        files = [
            FileUsage(path, user_name(uid), blocks * _BLOCK_BYTES, tree.clamped(changed))
            for _, path, uid, blocks, changed, _ in self._largest_files()
            if len(path) <= _MAX_PATH
        ]
        free = _free_space(self._walk.job.opener.roots[0].path) if self._plan.finds_candidates else (-1, -1)
        return Usage(folders, measured, tree.candidates(files, folders), tally["uncounted"], tally["mounts"], *free)


def _owner_rows(owners: Dict[int, List[int]]) -> List[OwnerUsage]:
    rows = (OwnerUsage(user_name(uid), blocks * _BLOCK_BYTES, inodes) for uid, (blocks, inodes) in owners.items())
    return sorted(rows, key=by_bytes)


def _free_space(path: str) -> Tuple[int, int]:
    """Under a project quota, most filesystems answer with what is left of that."""
    found = os.statvfs(path)
    return found.f_bavail * found.f_frsize if found.f_blocks else -1, found.f_favail if found.f_files else -1


class _Tree:
    """Takes the folders in sort order, and holds only the way to the present one."""

    def __init__(self, plan: UsagePlan) -> None:
        self._plan, self._now = plan, time.time()
        self._old = self._now - UNTOUCHED_DAYS * 86400
        self._name = functools.lru_cache(maxsize=None)(user_name)
        self._open = [_Sum("")]
        self._cache: Optional[_Sum] = None  # the outermost one that is open
        self.counts: List[Dict[int, int]] = [{} for _ in plan.measured]  # of subfolders, by level
        self._levels: Dict[Tuple[int, int], List[Ranking[FolderUsage]]] = {}
        self._largest = _both_rankings(_TREE_FOLDERS) if plan.finds_candidates else []
        self._tops: List[FolderUsage] = []  # the measured folders themselves
        self._untouched: Ranking[FolderUsage] = Ranking(_CANDIDATES, self._unread_first)
        self._caches: Ranking[FolderUsage] = Ranking(_CANDIDATES, by_bytes)
        self._cache_totals = [0, 0, 0]

    def _unread_first(self, row: FolderUsage) -> Any:
        return row.read > self._old, by_bytes(row)

    def clamped(self, moment: float) -> float:
        return float(max(0, min(int(moment), int(self._now))))

    def enter(self, path: str) -> _Sum:
        if self._open[-1].flags & IS_TAGGED_CACHE and self._cache is None and self._open[1:]:
            self._cache = self._open[-1]
        while not is_below(path, self._open[-1].path):
            self._close()
        while self._open[-1].path != path:
            start = len(self._open[-1].path) + (len(self._open) > 1)
            name = path[start:].partition("/")[0]
            self._open.append(_Sum(path[: start + len(name)]))
            if self._cache is None and CACHE_NAME.fullmatch(name):
                self._cache = self._open[-1]
        return self._open[-1]

    def _close(self) -> None:
        total, depth = self._open.pop(), len(self._open)
        times = self.clamped(total.changed), self.clamped(total.read)
        row = FolderUsage(total.path, self._name(total.uid), total.blocks * _BLOCK_BYTES, total.inodes, *times)
        if self._open:
            self._open[-1].add(0, total.blocks, total.inodes, total.changed, total.read, 0)
        if total is self._cache:
            self._cache = None
            self._note_cache(row)
        if depth > self._plan.depth:  # it is only on the way to a cache
            return
        for index, (folder, levels) in enumerate(self._plan.measured):
            level = depth - depth_of(folder)
            if level <= levels and is_below(row.path, folder):
                self._note_level(row, index, level)
        if self._plan.finds_candidates:
            for ranking in self._largest:
                ranking.add(row)
            self._note_age(row, total)

    def _note_cache(self, row: FolderUsage) -> None:
        if not is_in_git(row.path) and len(row.path) <= _MAX_PATH:
            self._caches.add(row)
            self._cache_totals = [a + b for a, b in zip(self._cache_totals, (1, row.bytes, row.inodes))]

    def _note_level(self, row: FolderUsage, index: int, level: int) -> None:
        if not level:
            self._tops.append(row)
            return
        self.counts[index][level] = self.counts[index].get(level, 0) + 1
        if (index, level) not in self._levels:
            self._levels[index, level] = _both_rankings(LISTED_FOLDERS)
        for ranking in self._levels[index, level]:
            ranking.add(row)

    def _note_age(self, row: FolderUsage, total: _Sum) -> None:
        """Of untouched folders within each other, only the outermost is named."""
        if row.changed > self._old or not self._open:
            for inner in total.untouched.items() if total.untouched else ():
                self._untouched.add(inner)
        elif row.inodes > 1 and not is_in_git(row.path):
            parent = self._open[-1]
            parent.untouched = parent.untouched or Ranking(_CANDIDATES, self._unread_first)
            parent.untouched.add(row)

    def finish(self) -> List[FolderUsage]:
        self.enter("")
        self._close()
        rankings = [*self._largest, *(ranking for both in self._levels.values() for ranking in both)]
        return sorted({*self._tops, *(row for ranking in rankings for row in ranking.items())}, key=by_bytes)

    def candidates(self, files: List[FileUsage], folders: List[FolderUsage]) -> Candidates:
        # A repository is named as a whole, since `git gc` is what frees its inodes.
        rows = {row.path: row for row in folders if ".git/" not in row.path}
        crowded = [rows[path] for path in most_specific({path: row.inodes for path, row in rows.items()}) if path]
        count, size, inodes = self._cache_totals
        most_inodes = sorted(crowded[:_CANDIDATES], key=by_inodes)
        return Candidates(files, self._untouched.items(), self._caches.items(), count, size, inodes, most_inodes)


def _both_rankings(size: int) -> List[Ranking[FolderUsage]]:
    return [Ranking(size, by_bytes), Ranking(size, by_inodes)]
