"""Finding the clones under a folder, and seeing from their files alone what packing them would save."""

import contextlib
import functools
import os
import re
import stat
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from provision.agent.failure import ignoring
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.shared_access import others_can_write
from provision.agent.tools.git.sandbox import ClonePaths, find_clone, first_line, is_true
from provision.agent.tools.git.trust import GONE_OR_DENIED, values_in
from provision.agent.upkeep.ranking import depth_of
from provision.agent.view import View

_LOOSE_OBJECT = re.compile(r"objects/[0-9a-f]{2}/[0-9a-f]{38,}")
_NOT_OURS_TO_PACK = ("modules", "lfs", "annex")
_MAX_SUBMODULE_DEPTH = 16


class FoundClone(NamedTuple):
    path: str
    clone: Optional[ClonePaths]  # None for a folder that we can't look into


class CloneHints(NamedTuple):
    """Where a teammate says that it is enough to look. The paths are relative, and lead straight down."""

    clones: Sequence[str]
    folders: Sequence[str]  # to search


def find_checkouts(
    view: View, root: str, depth: int, heartbeat: Heartbeat, hints: Optional[CloneHints] = None
) -> List[FoundClone]:
    """Each clone, linked worktree and submodule under `root`, and those that they have elsewhere.

    Links are not followed. A worktree whose files are gone is given by its folder in the repository.
    """
    found: Dict[str, FoundClone] = {}
    pending = list(_hinted(root, depth, hints, heartbeat)) if hints else [(root, depth)]
    while pending:
        for one in _search(*pending.pop(), heartbeat):
            for path, clone in [one, *_linked_worktrees(one.clone)] if one.clone else [one]:
                path, clone = _as_configured(view, path, clone) if clone else (path, None)
                if clone and path not in found and clone.owner == os.geteuid():
                    modules = os.path.join(clone.git_dir, "modules")
                    pending += [] if os.path.islink(modules) else [(modules, _MAX_SUBMODULE_DEPTH)]
                found.setdefault(path, FoundClone(path, clone))
    with_files = {clone.git_dir for _, clone in found.values() if clone and clone.work_tree}
    kept = (one for one in found.values() if not one.clone or one.clone.work_tree or one.path not in with_files)
    return sorted(kept, key=lambda one: one.path)


def _hinted(root: str, depth: int, hints: CloneHints, heartbeat: Heartbeat) -> Iterator[Tuple[str, int]]:
    """Those of the hints to which a search from `root` would come, each with the levels to search below it."""
    device = os.stat(f"{root}/.").st_dev

    @functools.lru_cache(maxsize=1024)
    def is_searched(path: str) -> bool:
        clone = find_clone(path)
        return not (clone and clone.work_tree is None) and os.access(path, os.R_OK | os.X_OK)

    for paths, is_searched_below in ((hints.clones, False), (hints.folders, True)):
        for names in (path.split("/") if path else [] for path in paths if depth_of(path) <= depth):
            heartbeat.checkpoint(root)
            with contextlib.suppress(OSError):
                path = root
                for name in names:
                    found = os.lstat(os.path.join(path, name))
                    if (
                        name == ".git"
                        or not stat.S_ISDIR(found.st_mode)
                        or found.st_dev != device
                        or not is_searched(path)
                    ):
                        break
                    path = os.path.join(path, name)
                else:
                    yield path, depth - len(names) if is_searched_below else 0


def by_repository(view: View, checkouts: List[FoundClone]) -> List[List[FoundClone]]:
    """Each repository once, under whatever names it was found, with its main checkout first."""
    groups: List[List[FoundClone]] = []
    by_inode: Dict[int, List[Tuple[str, List[FoundClone]]]] = {}
    for one in sorted(checkouts, key=lambda one: bool(one.clone and one.clone.git_dir != one.clone.common_dir)):
        folder = one.clone.common_dir if one.clone else one.path
        entry = view.entry(folder)
        alike = by_inode.setdefault(entry.inode if entry else 0, [])
        group = next((group for name, group in alike if view.is_same(name, folder)), [])
        if not group:
            alike.append((folder, group))
            groups.append(group)
        group += [] if any(view.is_same(other.path, one.path) for other in group) else [one]
    return sorted(groups, key=lambda group: group[0].path)


def _search(root: str, depth: int, heartbeat: Heartbeat) -> Iterator[FoundClone]:
    pending, device = [(root, depth)], None
    while pending:
        path, levels = pending.pop()
        heartbeat.checkpoint(path)
        try:
            device = os.stat(f"{root}/.").st_dev if device is None else device  # the dot mounts an idle automount
            if path != root and os.lstat(path).st_dev != device:
                continue
            clone = find_clone(path)
            if levels and not (clone and clone.work_tree is None):
                below = [entry for entry in os.scandir(path) if entry.is_dir(follow_symlinks=False)]
                pending += [(entry.path, levels - 1) for entry in below if entry.name != ".git"]
            elif not os.access(path, os.X_OK):
                raise PermissionError
            if clone is None and os.path.isdir(f"{path}/.git") and not os.access(f"{path}/.git", os.R_OK | os.X_OK):
                raise PermissionError
            yield from [FoundClone(path, clone)] if clone else []
        except PermissionError:
            yield FoundClone(path, None)
        except OSError as error:
            if error.errno not in GONE_OR_DENIED:
                raise


def _linked_worktrees(clone: ClonePaths) -> Iterator[FoundClone]:
    folder = os.path.join(clone.common_dir, "worktrees")
    with ignoring(GONE_OR_DENIED):
        for record in (os.path.join(folder, name) for name in os.listdir(folder)):
            with ignoring(GONE_OR_DENIED):
                path = os.path.dirname(os.path.realpath(os.path.join(record, first_line(f"{record}/gitdir"))))
                linked = find_clone(path)
                if not (linked and os.stat(linked.git_dir).st_ino == os.stat(record).st_ino):
                    path, linked = record, find_clone(record)
                yield from [FoundClone(path, linked)] if linked else []


def _as_configured(view: View, path: str, clone: ClonePaths) -> Tuple[str, ClonePaths]:
    """A repository's config can say that it has no files, or that they are elsewhere, as a submodule's does."""
    if clone.git_dir != clone.common_dir:
        return path, clone
    with ignoring(GONE_OR_DENIED):
        configs = [os.path.join(clone.git_dir, name) for name in ("config", "config.worktree")]
        if any(is_true(value) for config in configs for value in values_in(view, config, "bare")):
            return path, clone._replace(work_tree=None)
        for stated in (value for config in configs for value in values_in(view, config, "worktree")):
            top = os.path.realpath(os.path.join(clone.git_dir, stated))
            there = find_clone(top)
            if clone.work_tree is None and there and there.git_dir == clone.git_dir:
                return top, there
            if there is None and os.path.isdir(top) and not others_can_write(view, configs[0]):
                return path, clone._replace(work_tree=top)
    return path, clone


def contents(git_dir: str) -> Iterator[Tuple[str, os.stat_result]]:
    """By relative name."""
    pending = [""]
    while pending:
        folder = pending.pop()
        with ignoring(GONE_OR_DENIED):
            for entry in list(os.scandir(os.path.join(git_dir, folder))):
                name = os.path.join(folder, entry.name)
                with ignoring(GONE_OR_DENIED):
                    if name not in _NOT_OURS_TO_PACK:
                        found = entry.stat(follow_symlinks=False)
                        pending += [name] if stat.S_ISDIR(found.st_mode) else []
                        yield name, found


class CloneState:
    def __init__(self, git_dir: str, heartbeat: Heartbeat) -> None:
        self.bytes = self.inodes = self.loose_objects = self.loose_refs = 0
        self.foreign_link: Optional[Tuple[str, int]] = None  # another account's link, through which git would write
        self.pack_files: Dict[str, float] = {}  # with their mtimes
        self.oldest_loose, self.newest_loose = float("inf"), 0.0
        for name, found in contents(git_dir):
            heartbeat.checkpoint(git_dir)
            self.bytes += found.st_blocks * 512
            self.inodes += 1
            if stat.S_ISLNK(found.st_mode) and found.st_uid not in (0, os.geteuid()) and not name.startswith("hooks"):
                self.foreign_link = (name, found.st_uid)
            elif _LOOSE_OBJECT.fullmatch(name):
                self.loose_objects += 1
                self.oldest_loose = min(self.oldest_loose, found.st_mtime)
                self.newest_loose = max(self.newest_loose, found.st_mtime)
            elif name.startswith("objects/pack/pack-"):
                self.pack_files[name] = found.st_mtime
            elif name.startswith("refs/") and stat.S_ISREG(found.st_mode):
                self.loose_refs += not name.endswith("/HEAD") and not name.startswith(
                    ("refs/bisect/", "refs/rewritten/")
                )

    def packs(self, *without: str) -> List[str]:
        """The stems of the packs that have no companion file with one of these endings."""
        stems = [name[: -len("pack")] for name in self.pack_files if name.endswith(".pack")]
        return [stem for stem in stems if not any(stem + ending in self.pack_files for ending in without)]

    @property
    def has_spare_packs(self) -> bool:
        """git keeps promised and unreachable objects in packs of their own."""
        plain, with_promised = len(self.packs("keep", "mtimes", "promisor")), len(self.packs("keep", "mtimes"))
        return plain > 1 or with_promised - plain > 1

    @property
    def has_spare_refs(self) -> bool:
        """The current branch's comes back with the next commit, so packing only one saves nothing."""
        return self.loose_refs > 1
