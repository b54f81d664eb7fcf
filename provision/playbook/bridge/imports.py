"""Finds the `module_utils` of collections and of the project that a module imports."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from provision.errors import InputError, Place
from provision.source.ansible_collections import BUILTIN, PACKAGE, find_collection
from provision.source.files import read_bytes, shown

CORE = "ansible.module_utils"

_IN_COLLECTION = re.compile(rf"{PACKAGE}\.(\w+\.\w+)\.plugins\.module_utils(?:\.(.+))?")
_REDIRECT = "import importlib, sys\nsys.modules[__name__] = importlib.import_module({!r})\n"


def path_of(python_name: str, is_package: bool = False) -> str:
    return python_name.replace(".", "/") + ("/__init__.py" if is_package else ".py")


class ImportedFiles:
    """Ansible's own `module_utils` are left out, since they are sent whole."""

    def __init__(self, core: Path, own_folders: Sequence[Path]) -> None:
        self.files: dict[str, bytes] = {}  # by their paths on the target
        self._core, self._own_folders = core, own_folders
        self._seen: set[str] = set()

    def add_imports_of(self, source: bytes, package: str, file: Path) -> None:
        for name in _imported_names(source, package, file):
            parts = name.split(".")
            for length in range(1, len(parts) + 1):
                self._add(".".join(parts[:length]))

    def _add(self, name: str) -> None:
        """A name that is nowhere may be a function, or an import that the module can do without."""
        if name in self._seen:
            return
        self._seen.add(name)
        if match := _IN_COLLECTION.fullmatch(name):
            owner, rest = match[1], match[2] or ""
            collection = find_collection(owner)
            folders = [collection.plugin_folder("module_utils")] if collection else []
        elif name.startswith(f"{CORE}."):
            owner, rest, folders = BUILTIN, name.removeprefix(f"{CORE}."), list(self._own_folders)
        else:
            return
        for folder in folders:
            for is_package in (True, False):
                file = folder / path_of(rest, is_package).lstrip("/")
                if file.is_file():
                    source = self.files[path_of(name, is_package)] = read_bytes(file)
                    self.add_imports_of(source, name if is_package else name.rpartition(".")[0], file)
                    return
        top = rest.partition(".")[0]
        is_in_core = owner == BUILTIN and ((self._core / top).is_dir() or (self._core / f"{top}.py").is_file())
        if rest and not is_in_core:
            self._add_redirect(name, owner, rest)

    def _add_redirect(self, name: str, owner: str, rest: str) -> None:
        collection = find_collection(owner)
        if target := collection and collection.routing("module_utils", rest).get("redirect"):
            if not target.startswith(f"{PACKAGE}."):
                namespace, other, inner = [*target.split(".", 2), "", ""][:3]
                target = f"{PACKAGE}.{namespace}.{other}.plugins.module_utils.{inner}"
            self.files[path_of(name, is_package=True)] = _REDIRECT.format(target).encode()
            self.add_imports_of(f"import {target}".encode(), "", Path(name))


def _imported_names(source: bytes, package: str, file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        place = Place(shown(file), getattr(error, "lineno", 0) or 0)
        raise InputError(f"this is not Python 3: {getattr(error, 'msg', error)}", place) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
