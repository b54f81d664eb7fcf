"""Packs provision itself, with the pure-Python libraries that a local run imports."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
import io
import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

import provision
from provision.agent.member.install import ENGINE_START
from provision.playbook.files import shipped

# By the name that is imported. Those with compiled parts also work without them.
_LIBRARIES = {
    **{name: name for name in ("chardet", "click", "jinja2", "jmespath", "markupsafe", "packaging", "passlib", "rich")},
    "tenacity": "tenacity",
    "yaml": "PyYAML",
}
_LEFT_OUT = (".pyc", ".pyi", ".so", ".pyd", ".dylib", ".c", ".pxd")
_START = b"""\
# The team's copy of provision. Usage: python3 -I -S start.py RELEASE_FOLDER ARGUMENTS...
import os, sys

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
from provision.cli.main import main

main(sys.argv.pop(1))
"""

ZipMember = tuple[str, int, bytes]  # its name, its mode with its kind, and its bytes


def zipped(members: Iterable[ZipMember]) -> bytes:
    """Without dates, so that the same files give the same bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, mode, data in sorted(members):
            info = zipfile.ZipInfo(name + "/" * stat.S_ISDIR(mode))
            info.external_attr = mode << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@functools.cache
def engine_archive() -> bytes:
    trees = {"provision": Path(provision.__file__).parent}
    trees |= {f"provision/shipped/{name}": shipped(name) for name in ("playbooks", "inventory")}
    files = {ENGINE_START: _START}
    for name, distribution in _LIBRARIES.items():
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        trees[name] = Path(spec.origin).parent
        licences = (path for path in importlib.metadata.files(distribution) or [] if "licen" in path.name.lower())
        files |= {f"licences/{name}-{path.name}": path.read_binary() for path in licences}
    for name, folder in trees.items():
        files |= dict(_files_in(folder, name))
    return zipped((name, stat.S_IFREG | 0o644, data) for name, data in files.items())


def _files_in(folder: Path, name: str) -> Iterator[tuple[str, bytes]]:
    for path in folder.rglob("*"):
        if path.is_file() and path.suffix not in _LEFT_OUT and "__pycache__" not in path.parts:
            yield f"{name}/{path.relative_to(folder)}", path.read_bytes()


def oldest_minor() -> int:
    """Of the Python 3 that these versions of the libraries need."""
    needs = [SpecifierSet(importlib.metadata.metadata(name)["Requires-Python"] or "") for name in _LIBRARIES.values()]
    return next(minor for minor in range(10, 100) if all(f"3.{minor}.99" in need for need in needs))
