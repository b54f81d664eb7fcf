"""What differs between two snapshots outside the env: the stack below it, the user site, sys.path and libraries."""

import re
from typing import Dict, Iterator, List, Optional, Tuple

from provision.agent.envs import model
from provision.agent.envs.difference import Difference
from provision.agent.envs.model import Library, OuterPackage, PathFolder, Snapshot, is_inside
from provision.agent.envs.path_rewriting import PathRewriter
from provision.agent.tools.elf.loader import SYSTEM

# They come with libc.so.6, which stands for them all.
_PART_OF_GLIBC = re.compile(r"(ld-linux[\w-]*|ld64|lib(m|mvec|dl|rt|pthread|util|resolv|anl))\.so\.\d")
_IN_THE_ENV, _NOT_FOUND = "the env's own", "not found"


class _Side:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._places, self._home = PathRewriter(snapshot.places), PathRewriter({snapshot.home or "\0": ""})

    def portable(self, text: str) -> str:
        return self._home.rewrite_text(self._places.rewrite_text(text), "~")

    def packages(self) -> Dict[Tuple[str, str], Tuple[OuterPackage, PathFolder]]:
        """Of several copies in the stack, the one that is imported."""
        return {
            (model.USER_SITE if folder.source == model.USER_SITE else model.STACK, package.name): (package, folder)
            for folder in reversed(self.snapshot.sys_path or [])
            for package in folder.packages
        }

    def folders(self) -> List[PathFolder]:
        """Those that decide what is imported, with one for the env."""
        folders = self.snapshot.sys_path or []
        own = next((folder for folder in folders if folder.source == model.OWN_SITE), None)
        return [folder for folder in folders if folder.packages or folder is own]

    def places_of_libraries(self) -> Dict[str, List[str]]:
        found: Dict[str, List[str]] = {}
        for library in self.snapshot.libraries or []:
            if not (library.via == SYSTEM and _PART_OF_GLIBC.fullmatch(library.name)):
                found.setdefault(library.name, []).append(self._place(library))
        return {name: sorted(set(places)) for name, places in found.items()}

    def _place(self, library: Library) -> str:
        if not library.path or is_inside(library.path, self.snapshot):
            return _IN_THE_ENV if library.path else _NOT_FOUND
        if library.via == SYSTEM:  # its folder is only a habit of the distribution
            return f"the system's {library.version}"
        version = f"{library.version}, " * (library.version != library.name)
        return f"{library.path} ({version}by {library.via})"


class OuterComparison:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new = _Side(old), _Side(new)

    def is_same(self, old: str, new: str) -> bool:
        """Paths are the same if each is at the same place in its own env, clone or home."""
        if old == new or self._old.portable(old) == self._new.portable(new):
            return True
        before, after = old.split(":"), new.split(":")
        return len(before) == len(after) > 1 and all(map(self.is_same, before, after))

    def all(self) -> Iterator[Difference]:
        old, new = self._old.snapshot, self._new.snapshot
        if old.sys_path is not None and new.sys_path is not None:
            yield from self._packages()
            yield from self._folders()
        if old.libraries is not None and new.libraries is not None:
            yield from self._libraries()

    def _packages(self) -> Iterator[Difference]:
        old, new = self._old.packages(), self._new.packages()
        for key in sorted(old.keys() | new.keys()):
            package, folder = new.get(key) or old[key]
            was, now = (side[key][0].version or "a bare module" if key in side else "" for side in (old, new))
            if key not in old or key not in new:
                change, detail = "added" if now else "removed", was or now
            elif was != now:
                change, detail = "changed", f"{was} -> {now}"
            elif package.digest and old[key][0].digest not in ("", package.digest):
                change, detail = "changed", f"{now}, with other files"
            else:
                continue
            by, at = (package.installed_by, package.installed_at) if now else ("", 0)
            yield Difference(*key, change, f"{detail} in {folder.path}", by=by, time=at)

    def _match(self, folder: PathFolder, others: List[PathFolder]) -> Optional[int]:
        """The env and the user site move with the home and the Python version."""
        for index, other in enumerate(others):
            is_fixed = folder.source == other.source and folder.source in (model.OWN_SITE, model.USER_SITE)
            if is_fixed or self.is_same(folder.path, other.path):
                return index
        return None

    def _folders(self) -> Iterator[Difference]:
        old, new = self._old.folders(), self._new.folders()
        matches = [self._match(folder, new) for folder in old]
        gone = [folder for folder, match in zip(old, matches) if match is None]
        came = [folder for index, folder in enumerate(new) if index not in matches]
        for change, folders in (("removed", gone), ("added", came)):
            for folder in folders:
                if folder.source not in (model.OWN_SITE, model.USER_SITE):  # their packages say it
                    yield Difference(model.SYS_PATH, folder.path, change, f"from {folder.set_by or folder.source}")
        order = [match for match in matches if match is not None]
        if order != sorted(order):
            was, now = (", ".join(new[index].path for index in indexes) for indexes in (order, sorted(order)))
            yield Difference(model.SYS_PATH, "order", "changed", f"{was} -> {now}")

    def _libraries(self) -> Iterator[Difference]:
        """A library that only one side needs came or went with a package."""
        old, new = self._old.places_of_libraries(), self._new.places_of_libraries()
        for name in sorted(old.keys() & new.keys()):
            gone = [place for place in old[name] if not any(self.is_same(place, other) for other in new[name])]
            came = [place for place in new[name] if not any(self.is_same(other, place) for other in old[name])]
            if gone or came:
                detail = " -> ".join(" and ".join(places) for places in (old[name], new[name]))
                yield Difference(model.LIBRARY, name, "missing" if _NOT_FOUND in came else "changed", detail)
