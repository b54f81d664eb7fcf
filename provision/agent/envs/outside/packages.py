"""The packages and bare modules in the folders of sys.path that lie outside the env."""

import hashlib
import os
import re
from typing import Dict, List, Set, Tuple

from provision.agent.envs.dists import read_dists
from provision.agent.envs.layout import names_in, read_text, written
from provision.agent.envs.model import STANDARD_LIBRARY, OuterPackage, PathFolder, PipPackage, Snapshot, is_inside
from provision.agent.system.heartbeat import Heartbeat

_MAX_SOURCE_BYTES = 1024 * 1024
_NOT_IMPORTED = re.compile(r"\.\./|/|[^/]*\.dist-info/|.*\.pyc,")


def importable(folder: str) -> Dict[str, str]:
    """The paths of a folder's modules and regular packages, by name."""
    found = {}
    for name in names_in(folder):
        path = os.path.join(folder, name)
        module = re.fullmatch(r"(\w+)(\.py|(\.[\w-]+)?\.so)", name)
        if module or (name.isidentifier() and os.path.isfile(f"{path}/__init__.py")):
            found[name.partition(".")[0]] = path
    return found


def with_packages(folders: List[PathFolder], snapshot: Snapshot, heartbeat: Heartbeat) -> List[PathFolder]:
    return [
        folder
        if folder.source == STANDARD_LIBRARY or is_inside(os.path.realpath(folder.path), snapshot)
        else folder._replace(packages=_packages_in(folder.path, heartbeat))
        for folder in folders
    ]


def _packages_in(folder: str, heartbeat: Heartbeat) -> List[OuterPackage]:
    found: List[OuterPackage] = []
    recorded: Set[str] = set()
    for package in (dist.package for dist in read_dists(folder, "")):
        heartbeat.checkpoint(folder)
        modules, digest = modules_of(folder, package)
        recorded.update(modules)
        found.append(OuterPackage(*package[:2], digest, modules, package.installed_by, package.installed_at))
    for name, path in importable(folder).items():
        if name not in recorded:
            heartbeat.checkpoint(path)
            file = f"{path}/__init__.py" if os.path.isdir(path) else path
            size = os.path.getsize(file) if os.path.isfile(file) else 0
            text = read_text(file) if size <= _MAX_SOURCE_BYTES else str(size)
            found.append(OuterPackage(name, "", _digest(text), [name], *written(file)))
    return found


def modules_of(folder: str, package: PipPackage) -> Tuple[List[str], str]:
    """Its top-level names, and a digest of its RECORD that is the same wherever it was installed."""
    record = os.path.join(folder, package.record)
    rows = sorted(row for row in read_text(f"{record}/RECORD").splitlines() if not _NOT_IMPORTED.match(row))
    tops = {row.partition("/")[0].partition(",")[0].partition(".")[0] for row in rows}
    names = tops or set(read_text(f"{record}/top_level.txt").split()) or {package.name.replace("-", "_")}
    return sorted(name for name in names if name.isidentifier()), _digest("\n".join(rows)) if rows else ""


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
