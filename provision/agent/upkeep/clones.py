"""Finding the clones under a folder, and seeing from their files alone what packing them would win."""

import contextlib
import os
import re
import stat
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from provision.agent.filesystem import is_within
from provision.agent.gitsafe import Clone, find_clone
from provision.agent.pulse import Pulse

_LOOSE_OBJECT = re.compile(r"objects/[0-9a-f]{2}/[0-9a-f]{38,}")
_NOT_OURS_TO_PACK = ("modules", "lfs", "annex")


class Found(NamedTuple):
    path: str
    clone: Optional[Clone]  # None for a folder that we can't look into


def find_clones(root: str, depth: int, pulse: Pulse) -> List[Found]:
    """Each repository once, whatever worktrees it has, and submodules too. Links are not followed."""
    found: Dict[str, Found] = {}
    pending = [(root, depth)]
    device = os.stat(root).st_dev if os.path.isdir(root) else None
    while pending:
        path, levels = pending.pop()
        pulse.checkpoint(path)
        try:
            if os.lstat(path).st_dev != device:
                continue
            clone = find_clone(path)
            if levels and not (clone and clone.work_tree is None):
                below = [entry for entry in os.scandir(path) if entry.is_dir(follow_symlinks=False)]
                pending += [(entry.path, levels - 1) for entry in below if entry.name != ".git"]
            elif not os.access(path, os.X_OK):
                raise PermissionError
            if clone is None and os.path.isdir(f"{path}/.git") and not os.access(f"{path}/.git", os.R_OK | os.X_OK):
                raise PermissionError
        except PermissionError:
            found[path] = Found(path, None)
            continue
        except (FileNotFoundError, NotADirectoryError):
            continue
        # A .git file can point anywhere, and a teammate may have written it.
        if clone and (path == root or is_within(clone.common_dir, root)):
            if clone.git_dir == clone.common_dir or clone.common_dir not in found:
                found[clone.common_dir] = Found(path, clone)
            modules = os.path.join(clone.common_dir, "modules")
            pending += [(modules, 16)] if clone.owner == os.geteuid() and not os.path.islink(modules) else []
    return sorted(found.values(), key=lambda one: one.path)


def contents(git_dir: str) -> Iterator[Tuple[str, os.stat_result]]:
    """By relative name."""
    pending = [""]
    while pending:
        folder = pending.pop()
        with contextlib.suppress(FileNotFoundError, PermissionError):
            for entry in list(os.scandir(os.path.join(git_dir, folder))):
                name = os.path.join(folder, entry.name)
                with contextlib.suppress(FileNotFoundError):
                    if name not in _NOT_OURS_TO_PACK:
                        found = entry.stat(follow_symlinks=False)
                        pending += [name] if stat.S_ISDIR(found.st_mode) else []
                        yield name, found


class Survey:
    def __init__(self, git_dir: str, pulse: Pulse) -> None:
        self.bytes = self.inodes = self.loose_objects = self.loose_refs = 0
        self.planted: Optional[Tuple[str, int]] = None  # another account's link, through which git would write
        self.pack_files: Dict[str, float] = {}  # with their mtimes
        self.oldest_loose, self.newest_loose = float("inf"), 0.0
        for name, found in contents(git_dir):
            pulse.checkpoint(git_dir)
            self.bytes += found.st_blocks * 512
            self.inodes += 1
            if stat.S_ISLNK(found.st_mode) and found.st_uid not in (0, os.geteuid()) and not name.startswith("hooks"):
                self.planted = (name, found.st_uid)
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
        """The current branch's comes back with the next commit, so one alone wins nothing."""
        return self.loose_refs > 1
