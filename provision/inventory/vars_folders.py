"""The group_vars and host_vars folders. Each is listed once and each file read once, however many targets ask."""

from __future__ import annotations

import os
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from provision.errors import InputError, Place
from provision.inventory.validation import variables
from provision.source.files import shown
from provision.source.project import current_project
from provision.source.values import Map
from provision.source.yaml_reader import SourceWarning, load_yaml


def _endings() -> tuple[str, ...]:
    return ("", *current_project().run_settings.variable_file_endings)


class VarsFolders:
    def __init__(self) -> None:
        self._real: dict[Path, str] = {}
        self._listings: dict[tuple[Path, str], dict[str, Path]] = {}
        self._loaded: dict[Path, list[Map]] = {}

    def distinct(self, folders: Sequence[Path]) -> list[Path]:
        """Without repeats. A folder that comes twice keeps its later, stronger position."""
        for folder in folders:
            if folder not in self._real:
                self._real[folder] = os.path.realpath(folder)
        return list({self._real[folder]: folder for folder in reversed(folders)}.values())[::-1]

    def read(self, folder: Path, kind: str, name: str) -> list[Map]:
        if (folder, kind) not in self._listings:
            paths = list_folder(folder / kind) if (folder / kind).is_dir() else []
            self._listings[folder, kind] = {unicodedata.normalize("NFC", path.name): path for path in paths}
        listing = self._listings[folder, kind]
        found = [listing[name + ending] for ending in _endings() if name + ending in listing]
        if not found:
            return []
        if found[0] not in self._loaded:
            for unused in found[1:]:
                message = f"{shown(unused)}: not read, because {shown(found[0])} comes first; merge the two"
                warnings.warn(SourceWarning(message), stacklevel=1)
            self._loaded[found[0]] = [values for path in _files(found[0], ()) if (values := _load(path))]
        return self._loaded[found[0]]


def list_folder(folder: Path) -> list[Path]:
    """Its entries in order, without hidden files and editors' backups."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"can't list it: {error.strerror}", Place(shown(folder))) from None
    for name in (name for name in names if ".sops." in name[1:] and current_project().run_settings.expects_sops):
        raise InputError("files for the sops plug-in are not supported; use a vault", Place(shown(folder / name)))
    return [folder / name for name in names if not name.startswith((".", "#")) and not name.endswith("~")]


def _files(path: Path, above: tuple[str, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    real = os.path.realpath(path)
    if real in above:
        raise InputError("this link leads back to a folder that holds it; remove it", Place(shown(path)))
    for entry in list_folder(path):
        if entry.suffix in (("",) if entry.is_dir() else _endings()):
            yield from _files(entry, (*above, real))


def _load(path: Path) -> Map:
    return variables(load_yaml(path), "a variables file", Place(shown(path), 1))
