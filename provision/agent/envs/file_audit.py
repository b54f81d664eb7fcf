"""Compares every file of an env with its package's record."""

import collections
import contextlib
import functools
import os
import stat
from typing import Dict, Iterator, List, Set, Tuple

from provision.agent.envs.content_store import ContentStore
from provision.agent.envs.hashes import HashCache
from provision.agent.envs.layout import RESTORE_MARK
from provision.agent.envs.model import CLOSED, CONDA, EDITED, MISSING, NOT_EXECUTABLE, REPLACED, STRAY, FileState
from provision.agent.envs.packages import Claim, InstalledPackages
from provision.agent.failure import again_if_stale
from provision.agent.filesystem import ACCESS_ACL, DIRECTORY
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.removal import is_placeholder

_UNPACKING_SECONDS = 60
_BASE_ENV_FOLDERS = ("pkgs", "envs", "conda-bld")
_BOOKKEEPING = (RESTORE_MARK, ".lock", ".conda_envs_dir_test", "conda-meta/history", "conda-meta/created_at")


class FileAudit:
    def __init__(self, packages: InstalledPackages, clones: List[str], hashes: HashCache, heartbeat: Heartbeat) -> None:
        """`clones` are left out if they lie in the prefix."""
        self._packages, self._heartbeat = packages, heartbeat
        self._top = packages.env.prefix + "/"
        self._root = os.stat(self._top)
        self._skipped = {path[len(self._top) :] for path in clones if path.startswith(self._top)}
        self._skipped.update(_BOOKKEEPING, _BASE_ENV_FOLDERS if packages.env.kind == CONDA else ())
        self._found: Dict[str, os.stat_result] = {}
        self._folders: Dict[str, os.stat_result] = {}
        self._unlisted: Set[str] = set()
        self._walk()
        self._claims = self._through_links(packages.claims)
        self._digests = hashes.of_all(list(self._to_hash()))
        self.links: Dict[str, str] = {}

    def _walk(self) -> None:
        pending = [""]
        while pending:
            folder = pending.pop()
            self._heartbeat.checkpoint(self._top + folder)
            try:
                for name, found in again_if_stale(functools.partial(_listing, self._top + folder), lambda: None):
                    path = folder + name
                    if path in self._skipped:
                        continue
                    if stat.S_ISDIR(found.st_mode):
                        self._folders[path] = found
                        pending += [path + "/"] if name != ".git" else []
                    elif name != ".git":
                        self._found[path] = found
            except PermissionError:
                self._unlisted.add(folder.rstrip("/"))
            except FileNotFoundError:
                pass

    def _through_links(self, claims: Dict[str, Claim]) -> Dict[str, Claim]:
        """A record may spell a path through a link, as lib64/ is in a venv."""
        real_folders: Dict[str, str] = {}
        resolved = {}
        for path, claim in claims.items():
            if path not in self._found:
                folder, name = os.path.split(path)
                if folder not in real_folders:
                    real_folders[folder] = os.path.realpath(self._top + folder).rstrip("/") + "/"
                if not real_folders[folder].startswith(self._top):
                    continue  # the link that leads out is reported
                path = real_folders[folder][len(self._top) :] + name
            resolved[path] = claim
        return resolved

    def _to_hash(self) -> Iterator[Tuple[str, os.stat_result]]:
        for path, claim in self._claims.items():
            found = self._found.get(path)
            if found is None or "" in claim.hashes:
                continue
            if stat.S_ISLNK(found.st_mode) and not claim.is_link and os.path.isfile(self._top + path):
                found = os.stat(self._top + path)  # installers can link to their cache
            if stat.S_ISREG(found.st_mode):
                yield self._top + path, found

    def deviations(self, store: ContentStore) -> List[FileState]:
        """Also fills `links`."""
        files, absent = [], []
        for path, claim in sorted(self._claims.items()):
            if path in self._found:
                state = self._state_of(path, claim)
                if state:
                    look = store.describe if state == EDITED else store.outline
                    files.append(look(self._top, path, state, claim.package))
            elif path not in self._folders and path not in self._skipped and not path.endswith(".pyc"):
                absent.append(path)
        strays = [path for path in self._found if path not in self._claims and not _is_conda_record(path)]
        # Small ones first, so that large data files don't use up the room that a hook needs.
        for path in sorted(strays, key=lambda path: (self._found[path].st_size, path)):
            self._heartbeat.checkpoint(path)
            files.append(store.describe(self._top, path, STRAY))
        for path, found in self._folders.items():
            if path in self._unlisted or self._is_closed(path, found, 0o5):
                files.append(store.outline(self._top, path, CLOSED))
        return sorted([*files, *self._missing(absent)])

    def _state_of(self, path: str, claim: Claim) -> str:
        found, digest = self._found[path], self._digests.get(self._top + path)
        is_link = stat.S_ISLNK(found.st_mode)
        if is_link and claim.is_link:
            self.links[path] = os.readlink(self._top + path)
            return ""
        if digest == "":
            return CLOSED
        # Some wheels, as Debian's pip, ship a wrong hash. pip copies it, and writes RECORD after the files.
        is_as_unpacked = 0 < claim.recorded - found.st_mtime < _UNPACKING_SECONDS
        if not (digest in claim.hashes or "" in claim.hashes or is_as_unpacked) or (claim.is_link and digest is None):
            return EDITED
        if not is_link and self._is_closed(path, found, 0o4):
            return CLOSED
        return NOT_EXECUTABLE if path.startswith("bin/") and not found.st_mode & 0o111 else ""

    def _is_closed(self, path: str, found: os.stat_result, needed: int) -> bool:
        """Whether the prefix's group, which can enter the prefix, lacks this access."""
        if self._root.st_mode & 0o050 != 0o050:
            return False
        allowed = found.st_mode >> 3 if found.st_gid == self._root.st_gid else found.st_mode
        if allowed & needed == needed:
            return False
        try:
            return not (found.st_mode >> 3 & needed == needed and os.getxattr(self._top + path, ACCESS_ACL))
        except (OSError, AttributeError):
            return True

    def _missing(self, paths: List[str]) -> Iterator[FileState]:
        """A folder that is gone stands for all its files. It matters by itself: an empty one can be imported."""
        replaced = {dist.package.over for dist in self._packages.pip}
        gone: Dict[str, List[Claim]] = collections.defaultdict(list)
        for path in paths:
            top = path
            while "/" in top and os.path.dirname(top) not in self._folders:
                top = os.path.dirname(top)
            if os.path.dirname(top) not in self._unlisted and top not in self._found and top not in self._skipped:
                gone[top].append(self._claims[path])
        for top, claims in gone.items():
            damaged = [claim for claim in claims if not (claim.by_conda and claim.package in replaced)]
            file = FileState(top, MISSING if damaged else REPLACED, package=(damaged or claims)[0].package)
            yield file if top in self._claims else file._replace(kind=DIRECTORY, size=len(claims))


def _is_conda_record(path: str) -> bool:
    return path.startswith("conda-meta/") and path.endswith((".json", ".lock"))


def _listing(folder: str) -> List[Tuple[str, os.stat_result]]:
    """Without what NFS keeps of a removed file while a job has it open."""
    found = []
    for entry in list(os.scandir(folder)):
        if entry.name != "__pycache__" and not is_placeholder(entry.name):
            with contextlib.suppress(FileNotFoundError):
                found.append((entry.name, entry.stat(follow_symlinks=False)))
    return found
