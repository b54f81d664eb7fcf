"""Where the shared libraries load from that an env's Python, extension modules and programs need."""

import os
import re
from typing import Dict, Iterator, List, Mapping, Set, Tuple

from provision.agent.envs import model
from provision.agent.envs.model import Library, Snapshot, is_inside
from provision.agent.envs.packages import InstalledPackages
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.tools.elf.loader import Link, Loader, newest

_EXTENSION = re.compile(r"\w+\.(abi3|cpython-[\w-]+|pypy[\w-]+)\.so|(?!lib)\w+\.so")
_LIBRARY = re.compile(r"(lib|.*/site-packages/.*)/[^/]+\.so(\.\d+)*")


def is_extension(path: str) -> bool:
    return bool(_EXTENSION.fullmatch(path.rpartition("/")[2]))


def needed_libraries(
    packages: InstalledPackages, snapshot: Snapshot, variables: Mapping[str, str], heartbeat: Heartbeat
) -> List[Library]:
    loader = Loader(variables)
    found: Dict[Tuple[str, str], Library] = {}
    seen: Set[Link] = set()
    for root, links, is_pythons in _loads(packages, snapshot, loader):
        heartbeat.checkpoint(root)
        for link in (link for link in links if link not in seen):
            seen.add(link)
            key, lacks = (link.name, link.path), loader.lacking(link) if is_pythons else ""
            if key not in found or (lacks and not found[key].lacks):
                version = "" if is_inside(link.path, snapshot) else version_of(link.path, loader)
                needed_by = link.needed_by if lacks and is_inside(link.needed_by, snapshot) else root
                found[key] = Library(*link[:3], needed_by if lacks or not link.path else "", version, lacks)
    return sorted(found.values())


def version_of(path: str, loader: Loader) -> str:
    """The file's real name, or for glibc, whose names tell nothing, the newest version that it defines."""
    elf = loader.elf(path) if path else None
    glibc = newest([version for version in elf.versions if version.startswith("GLIBC_2")]) if elf else ""
    return glibc if elf and elf.soname == "libc.so.6" else os.path.basename(os.path.realpath(path)) if elf else ""


def _loads(packages: InstalledPackages, snapshot: Snapshot, loader: Loader) -> Iterator[Tuple[str, List[Link], bool]]:
    """Each file that is run or loaded first, what it brings in, and whether Python is sure to load it that way."""
    prefix = snapshot.prefix
    strays = [file.path for file in snapshot.files if file.state == model.STRAY and "/~" not in file.path]
    paths = sorted(path for path in [*packages.claims, *strays] if ".so" in path or path.startswith("bin/"))
    paths = [path for path in paths if path not in snapshot.links]
    extensions = [f"{prefix}/{path}" for path in paths if re.match(r"lib(64)?/py", path) and is_extension(path)]
    extensions += [
        f"{one.path}/{file.path}" for one in snapshot.clones for file in one.files if is_extension(file.path)
    ]
    process, links = loader.start(snapshot.python.path or f"{prefix}/bin/python")
    yield snapshot.python.path, links, True
    reached = {link.path for link in links}
    for path in extensions:
        links = loader.load(path, process)
        reached.update(link.path for link in links)
        yield path, links, True
    for path in (f"{prefix}/{path}" for path in paths if path.startswith("bin/")):
        links = loader.start(path)[1] if loader.elf(path) else []
        reached.update(link.path for link in links)
        yield path, links, False
    done = {*extensions, *map(os.path.realpath, filter(None, reached))}
    for path in (f"{prefix}/{path}" for path in paths if _LIBRARY.fullmatch(path)):
        if path not in done:  # it is for ctypes or dlopen
            yield path, loader.load(path, process), False
