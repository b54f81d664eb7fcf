"""Which file ld.so would take for each library that a program or a plugin needs."""

import os
import re
from typing import Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from provision.agent.tools.elf.cache import read_cache
from provision.agent.tools.elf.reading import Elf, read_elf

RPATH, RUNPATH, LIBRARY_PATH, PRELOAD, SYSTEM = "RPATH", "RUNPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "system"


class Link(NamedTuple):
    name: str
    path: str  # empty if it is not found
    via: str
    needed_by: str


class Process(NamedTuple):
    """What a program has loaded. A library that is there is used again, whatever a later file's paths say."""

    loaded: Dict[str, Link]
    rpath: Tuple[str, ...]  # the program's own, which also serves its plugins


class Loader:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._library_path = variables.get(LIBRARY_PATH, "").replace(";", ":")
        self._preloads = list(filter(None, re.split("[ :]", variables.get(PRELOAD, ""))))
        self._cache, self._machine = read_cache(), os.uname().machine
        self._files: Dict[str, Optional[Elf]] = {}
        self._expanded: Dict[Tuple[str, str], Tuple[str, ...]] = {}
        self._found: Dict[Tuple[object, ...], Tuple[str, str]] = {}

    def elf(self, path: str) -> Optional[Elf]:
        if path not in self._files:
            self._files[path] = read_elf(path)
        return self._files[path]

    def start(self, program: str) -> Tuple[Process, List[Link]]:
        program = os.path.realpath(program)
        elf = self.elf(program)
        process = Process({}, self._folders(elf.rpath, program) if elf else ())
        return process, self._walk(program, process.loaded, (), self._preloads)

    def load(self, plugin: str, process: Process) -> List[Link]:
        """As dlopen, in a copy of the process."""
        return self._walk(plugin, dict(process.loaded), process.rpath, ())

    def _walk(self, root: str, loaded: Dict[str, Link], rpath: Tuple[str, ...], preloads: Sequence[str]) -> List[Link]:
        links, queue = [], [(root, rpath)]
        for path, inherited in queue:  # breadth first, so it grows meanwhile
            elf = self.elf(path)
            if elf is None:
                continue
            inherited = tuple(dict.fromkeys(self._folders(elf.rpath, path) + inherited))
            for name in [*preloads, *elf.needed]:
                if name not in loaded:
                    found, via = self._find(name, elf, path, inherited)
                    library = self.elf(found) if found else None
                    if name in preloads and not library:
                        continue  # ld.so only warns
                    own_name = library.soname if library and library.soname else name
                    is_preload = name in preloads
                    loaded[name] = Link(own_name if is_preload else name, found, PRELOAD if is_preload else via, path)
                    loaded.setdefault(own_name, loaded[name])
                    queue += [(found, inherited)] if found else []
                links.append(Link(*loaded[name][:3], path))
            preloads = ()
        return links

    def _find(self, name: str, elf: Elf, path: str, rpath: Tuple[str, ...]) -> Tuple[str, str]:
        if "/" in name:
            return next(((one, "its path") for one in self._folders(name, path) if self.elf(one)), ("", ""))
        runpath = self._folders(elf.runpath, path)
        key = name, elf.machine, () if runpath else rpath, runpath
        if key not in self._found:
            self._found[key] = next(self.copies(*key), ("", ""))
        return self._found[key]

    def copies(
        self, name: str, machine: Tuple[int, int], rpath: Sequence[str] = (), runpath: Sequence[str] = ()
    ) -> Iterator[Tuple[str, str]]:
        """Each file that would do, and how it is found, in ld.so's order."""
        defaults = [f"{top}/lib{end}" for end in (f"/{self._machine}-linux-gnu", "64", "") for top in ("", "/usr")]
        searches = (RPATH, rpath), (LIBRARY_PATH, self._folders(self._library_path, "")), (RUNPATH, runpath)
        places = [(f"{folder}/{name}", via) for via, folders in searches for folder in folders]
        places += [(path, SYSTEM) for path in [*self._cache.get(name, []), *(f"{one}/{name}" for one in defaults)]]
        for path, via in places:
            found = self.elf(path)
            if found and found.machine == machine:
                yield path, via

    def alternatives(self, link: Link, also_in: str) -> List[str]:
        """The copies that the link's library hides."""
        elf = self.elf(link.needed_by)
        if elf is None:
            return []
        folders = [*self._folders(elf.runpath or elf.rpath, link.needed_by), also_in]
        return [path for path, _ in self.copies(link.name, elf.machine, folders) if path != link.path]

    def _folders(self, listed: str, owner: str) -> Tuple[str, ...]:
        """Without the relative ones, which depend on where the program is started."""
        key = listed, owner.rpartition("/")[0]
        if key not in self._expanded:
            values = {"ORIGIN": key[1] or ".", "LIB": "lib64", "PLATFORM": self._machine}
            folders = (
                re.sub(r"\$\{?(ORIGIN|LIB|PLATFORM)\b\}?", lambda match: values[match.group(1)], one)
                for one in listed.split(":")
            )
            self._expanded[key] = tuple(_plain(folder) for folder in folders if folder.startswith("/"))
        return self._expanded[key]

    def lacking(self, link: Link) -> str:
        """The newest version that the link needs and its library doesn't define, if there is one."""
        user, library = self.elf(link.needed_by), self.elf(link.path) if link.path else None
        if not user or not library or not library.versions:  # for one without versions, ld.so only warns
            return ""
        needs = [version for name, version in user.version_needs if name == link.name]
        return newest([version for version in needs if version not in library.versions])


def newest(versions: Sequence[str]) -> str:
    return max(versions, key=lambda version: [int(n[:9]) for n in re.findall("[0-9]+", version)], default="")


def _plain(folder: str) -> str:
    """After a link, `..` is not the folder that the text suggests."""
    return os.path.realpath(folder) if "/.." in folder else os.path.normpath(folder)
