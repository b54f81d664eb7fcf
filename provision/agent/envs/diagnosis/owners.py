"""Which package a file or a module belongs to, in the env, in a clone or in the stack below."""

import os
from typing import Dict, List, NamedTuple, Optional

from provision.agent.envs import model
from provision.agent.envs.dists import Dist, canonical, read_dists
from provision.agent.envs.model import CapturedClone, PathFolder, Snapshot
from provision.agent.envs.packages import InstalledPackages
from provision.agent.filesystem import is_within

PIP, CONDA = "pip", "conda"


class Owner(NamedTuple):
    name: str
    version: str
    layer: str  # pip or conda in the env, else the source of its folder on sys.path
    by: str = ""
    time: int = 0
    folder: str = ""  # only outside the env

    def __str__(self) -> str:
        return " ".join(filter(None, [self.name, self.version]))

    @property
    def with_place(self) -> str:
        return f"{self} in {self.folder}" if self.folder else str(self)


class Owners:
    def __init__(self, packages: InstalledPackages, snapshot: Snapshot) -> None:
        self._packages, self._snapshot, self.folders = packages, snapshot, snapshot.sys_path or []
        self.conda = {p.name: Owner(p.name, p.version, CONDA, p.installed_by, p.installed_at) for p in snapshot.conda}
        self.pip = {p.name: Owner(p.name, p.version, PIP, p.installed_by, p.installed_at) for p in snapshot.pip}
        self.copies: Dict[str, List[Owner]] = {}  # of each distribution, in the order of sys.path
        self.dists: Dict[Owner, Dist] = {}
        is_listed = False
        for folder in [*self.folders, PathFolder("", model.OWN_SITE)]:
            if folder.source == model.OWN_SITE and not is_listed:
                is_listed = True
                for dist in sorted(packages.dists, key=lambda dist: dist.package.name not in self.pip):
                    self._add(self._of_dist(dist), dist)
            for dist in read_dists(folder.path, "") if folder.packages else []:
                found = dist.package
                self._add(Owner(*found[:2], folder.source, found.installed_by, found.installed_at, folder.path), dist)

    def _add(self, owner: Owner, dist: Dist) -> None:
        self.copies.setdefault(dist.package.name, []).append(owner)
        self.dists[owner] = dist

    def _of_dist(self, dist: Dist) -> Owner:
        name, record = dist.package.name, dist.package.record
        found = self.pip.get(name) or self.of_file(self._packages.env.path(f"{record}/METADATA"))
        return found or self.conda.get(name) or Owner(name, dist.package.version, CONDA)

    def named(self, name: str) -> Optional[Owner]:
        """The copy that is imported."""
        return next(iter(self.copies.get(canonical(name), [])), None) or self.conda.get(name)

    def of_file(self, path: str) -> Optional[Owner]:
        if not path.startswith("/"):  # Cython names its sources as they were in the build
            return self.of_module(path.partition("/")[0])
        path, prefix = os.path.normpath(path), self._snapshot.prefix
        for spelling in (path, os.path.realpath(path)):
            claim = self._packages.claims.get(spelling[len(prefix) + 1 :]) if is_within(spelling, prefix) else None
            if claim:
                return (self.conda if claim.by_conda else self.pip).get(claim.package)
        for package in self._snapshot.pip:
            source = os.path.realpath(package.url)
            is_env_in_it = is_within(path, prefix) and is_within(prefix, source)
            if package.origin == model.EDITABLE and is_within(os.path.realpath(path), source) and not is_env_in_it:
                return self.pip[package.name]
        for folder in sorted(self.folders, key=lambda folder: -len(folder.path)):
            if is_within(path, folder.path):
                return _providing(folder, os.path.relpath(path, folder.path).partition("/")[0].partition(".")[0])
        return None

    def path_of_module(self, name: str) -> str:
        places = (f"{folder.path}/{name}{end}" for folder in self.folders for end in ("/__init__.py", ".py"))
        return next(filter(os.path.isfile, places), "") if name.isidentifier() else ""

    def of_module(self, name: str) -> Optional[Owner]:
        path = self.path_of_module(name)
        return self.of_file(path) if path else self.pip.get(canonical(name))

    def clone_of(self, owner: Owner) -> Optional[CapturedClone]:
        editable = (one for one in self._snapshot.pip if one.name == owner.name and one.origin == model.EDITABLE)
        sources = [os.path.realpath(package.url) for package in editable if owner.layer == PIP]
        return next((one for one in self._snapshot.clones for path in sources if is_within(path, one.path)), None)

    def files(self, owner: Owner) -> List[str]:
        if not owner.folder:
            clone, claims, by_conda = self.clone_of(owner), self._packages.claims.items(), owner.layer == CONDA
            paths = [path for path, claim in claims if claim.package == owner.name and claim.by_conda == by_conda]
            built = [f"{clone.path}/{file.path}" for file in clone.files] if clone else []
            return [*map(self._packages.env.path, paths), *built]
        packages = (one for folder in self.folders if folder.path == owner.folder for one in folder.packages)
        tops = [f"{owner.folder}/{module}" for one in packages if one.name == owner.name for module in one.modules]
        return [f"{folder}/{name}" for top in tops for folder, _, names in os.walk(top) for name in names]


def _providing(folder: PathFolder, module: str) -> Optional[Owner]:
    for one in folder.packages:
        if module in one.modules:
            return Owner(one.name, one.version, folder.source, one.installed_by, one.installed_at, folder.path)
    return None
