"""Puts the files of a mixture into the scratch env.

GOOD and BAD were both restored at the scratch env's own path, so a file of either is right there as it is. Each is
either in the env or in its side's store, and moves by a rename. So the disk alone tells where an interrupted run was.
"""

import collections
import contextlib
import os
import stat
from typing import Dict, Iterable, Iterator, List, Optional, Set

from provision.agent.envs import model
from provision.agent.envs.bisect.changes import BAD, GOOD, Change, files_of, key_of
from provision.agent.envs.bisect.search import members
from provision.agent.envs.clones import CLONES_FOLDER
from provision.agent.envs.dists import canonical
from provision.agent.envs.layout import RESTORE_MARK, names_in, read_bytes
from provision.agent.envs.model import FILE, PACKAGE, PYTHON, Snapshot
from provision.agent.envs.packages import InstalledPackages
from provision.agent.envs.restore.root import RestoreRoot


class RestoredTree:
    """Lists the files of one side, before any has moved."""

    def __init__(self, packages: InstalledPackages, snapshot: Snapshot) -> None:
        self._prefix = packages.env.prefix
        self._bytecode: Dict[str, Dict[str, List[str]]] = {}  # by folder and module
        self._real_folders: Dict[str, str] = {}
        self._recorded: Dict[str, Set[str]] = collections.defaultdict(set)  # by key
        for record in packages.conda:
            listing = f"conda-meta/{'-'.join(record.package[:3])}.json"
            self._recorded[canonical(record.package.name)].update([listing, *record.hashes])
        keys = {package.name: key_of(package) for package in snapshot.pip}
        for package in (dist.package for dist in packages.pip):
            self._recorded[keys.get(package.name, package.name)].update(packages.pip_files[package.record])

    def of_change(self, change: Change) -> List[str]:
        if change.kind == PYTHON:
            tops = set(names_in(self._prefix)) - {CLONES_FOLDER, RESTORE_MARK}
            return sorted(self.below(tops))
        return sorted(self.below(self._recorded[change.name], False)) if change.kind == PACKAGE else []

    def of_others(self, changed: Set[str]) -> Set[str]:
        return {path for key, paths in self._recorded.items() if key not in changed for path in paths}

    def below(self, paths: Iterable[str], enters_folders: bool = True) -> Set[str]:
        """Those that exist, with their bytecode: Python would take it for that of another file of the same size."""
        found = set()
        for folder, name in map(os.path.split, paths):
            path = os.path.join(self._real(folder), name)
            full = os.path.join(self._prefix, path)
            if path.startswith("../") or not os.path.lexists(full):
                continue
            if os.path.islink(full) or not os.path.isdir(full):
                found.update([path, *self._bytecode_of(path)])
            elif enters_folders:
                found |= self.below(f"{path}/{inner}" for inner in names_in(full))
        return found

    def _real(self, folder: str) -> str:
        if folder not in self._real_folders:
            real = os.path.relpath(os.path.realpath(os.path.join(self._prefix, folder)), self._prefix)
            self._real_folders[folder] = "" if real == "." else real
        return self._real_folders[folder]

    def _bytecode_of(self, path: str) -> List[str]:
        folder, name = os.path.split(path)
        if not name.endswith(".py"):
            return []
        if folder not in self._bytecode:
            by_module = self._bytecode.setdefault(folder, {})
            for cached in names_in(os.path.join(self._prefix, folder, "__pycache__")):
                by_module.setdefault(cached.partition(".")[0], []).append(os.path.join(folder, "__pycache__", cached))
        return self._bytecode[folder].get(name.partition(".")[0], [])


class EnvFiles:
    def __init__(
        self,
        changes: List[Change],
        paths: Dict[str, List[List[str]]],
        stored: Dict[str, List[str]],
        covered: List[List[str]],
        roots: Dict[str, RestoreRoot],
        snapshots: Dict[str, Snapshot],
        stores: Dict[str, str],
    ) -> None:
        """By side: `paths` of each change's package, and `stored`, all its files that can move. `covered` has the
        files that each change of a file hides."""
        self._changes, self._roots, self._snapshots, self._stores = changes, roots, snapshots, stores
        self._stored, self._covered = {side: set(files) for side, files in stored.items()}, covered
        self._files = {side: files_of(snapshot, "") for side, snapshot in snapshots.items()}
        self._prefix, self._heartbeat = roots[GOOD].prefix, roots[GOOD].context.heartbeat
        self._paths = [{*paths[GOOD][number], *paths[BAD][number], *files} for number, files in enumerate(covered)]
        self._owners: Dict[str, Dict[str, int]] = {GOOD: {}, BAD: {}}  # masks of changes, by side and path
        for side, owners in self._owners.items():
            for number, files in enumerate(paths[side]):
                owners.update({path: owners.get(path, 0) | 1 << number for path in files})
        self._edits = [number for number, change in enumerate(changes) if change.kind == FILE and not change.clone]
        self._mixture: Optional[int] = None
        self._placed = {path: self._side_in_env(path) for path in set().union(*self._paths)}

    def _side_in_env(self, path: str) -> Optional[str]:
        sides = (side for side in (GOOD, BAD) if path in self._stored[side])
        return next((side for side in sides if not os.path.lexists(f"{self._stores[side]}/{path}")), None)

    def arrange(self, mixture: int) -> None:
        flipped = range(len(self._changes)) if self._mixture is None else members(mixture ^ self._mixture)
        stale: Set[str] = set().union(*(self._paths[number] for number in flipped))
        edits = [number for number in self._edits if not stale.isdisjoint(self._paths[number])]
        stale.update(*(self._paths[number] for number in edits))
        written = [(BAD if mixture >> number & 1 else GOOD, number) for number in edits]
        hidden = {path for side, number in written if self._is_written(side, number) for path in self._paths[number]}
        wanted = {path: None if path in hidden else self._wanted_side(path, mixture) for path in stale}
        # Sorted, so that a link in a folder's place goes before that folder's files are looked for.
        moving = sorted(path for path, side in wanted.items() if side is None or side != self._placed[path])
        self._mixture = None
        for path in moving:
            self._take_out(path)
        self._remove_empty_folders({os.path.dirname(path) for path in moving if wanted[path] is None})
        for path in moving:
            self._put_in(path, wanted[path])
        for side, number in written:
            self._write(side, self._changes[number], mixture)
        self._mixture = mixture

    def _is_written(self, side: str, number: int) -> bool:
        paths = self._changes[number].paths
        return any(path in self._files[side] or path in self._links(side, number) for path in paths)

    def _links(self, side: str, number: int) -> Dict[str, str]:
        return self._snapshots[side].links if self._changes[number].old.startswith("->") else {}

    def _wanted_side(self, path: str, mixture: int) -> Optional[str]:
        if self._owners[BAD].get(path, 0) & mixture:
            return BAD
        old = self._owners[GOOD].get(path, 0)
        return GOOD if path in self._stored[GOOD] and not (old and old & mixture == old) else None

    def _take_out(self, path: str) -> None:
        side, full = self._placed[path], f"{self._prefix}/{path}"
        self._heartbeat.checkpoint(full)
        if side:
            _move(full, f"{self._stores[side]}/{path}")
        else:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                os.unlink(self._roots[GOOD].locate(path))
        self._placed[path] = None

    def _put_in(self, path: str, side: Optional[str]) -> None:
        if side:
            self._heartbeat.checkpoint(path)
            _move(f"{self._stores[side]}/{path}", f"{self._prefix}/{path}")
            self._placed[path] = side

    def _remove_empty_folders(self, folders: Set[str]) -> None:
        """Python would import one as a package."""
        for folder in sorted(folders, key=len, reverse=True):
            with contextlib.suppress(OSError):
                while folder and not folder.endswith("/site-packages"):
                    os.rmdir(f"{self._prefix}/{folder}")
                    folder = os.path.dirname(folder)

    def _write(self, side: str, change: Change, mixture: int) -> None:
        root = self._roots[side]
        for path in change.paths:
            file = self._files[side].get(path)
            if file and file.state == model.NOT_EXECUTABLE:
                for source in self._sources(path, mixture):
                    root.write(path, read_bytes(source), stat.S_IMODE(os.stat(source).st_mode) & 0o666)
            elif file and file.state != model.MISSING:
                root.restore_file(file)
            elif not file and change.old.startswith("->"):
                root.link(path, self._snapshots[side].links[path])

    def _sources(self, path: str, mixture: int) -> Iterator[str]:
        side = self._wanted_side(path, mixture)
        yield from [f"{self._stores[side]}/{path}"] if side else []


def _move(source: str, target: str) -> None:
    try:
        os.rename(source, target)
    except FileNotFoundError:
        if os.path.lexists(source):  # or the check has deleted it
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.rename(source, target)
