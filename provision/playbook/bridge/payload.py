"""Packs a foreign module for a target. It is read from the user's own files in each run, and nothing is kept."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import re
import shlex
import sys
import threading
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from provision.agent.fields import Controller
from provision.agent.tools.ansible import program as styles
from provision.errors import InputError, Place
from provision.playbook.bridge.imports import CORE, ImportedFiles, path_of
from provision.playbook.bridge.locate import LEGACY, ForeignModule
from provision.source.ansible_collections import BUILTIN, require_collection
from provision.source.ansible_install import AnsibleInstall, find_ansible
from provision.source.files import read_bytes, shown
from provision.source.project import current_project
from provision.source.yaml_reader import SourceWarning

# The series that are tested, and the oldest Python 3 on which the modules of each run.
LEAST_PYTHON = {
    **dict.fromkeys([(2, 14), (2, 15)], "3.5"),
    (2, 16): "3.6",
    (2, 17): "3.7",
    **dict.fromkeys([(2, 18), (2, 19)], "3.8"),
    **dict.fromkeys([(2, 20), (2, 21)], "3.9"),
}

_COMMON_MARKER = b"#<<INCLUDE_ANSIBLE_MODULE_COMMON>>"
_USES_MODULE_UTILS = re.compile(
    rb"(?m)^\s*(?:from|import)\s+(?:\.\.+|ansible\.|ansible_collections\.[\w.]+\.)module_utils\b"
    rb"|^\s*from\s+(?:\.\.+|ansible)\s+import\s+module_utils\b"
)
_PACKING = threading.Lock()


class _Part(NamedTuple):
    name: str
    data: bytes
    sha1: str


class ModuleFile(NamedTuple):
    style: str
    source: bytes
    first_line: list[str]  # the words after #!


@functools.cache
def read_module(file: Path) -> ModuleFile:
    """Raises InputError if it can't be run here."""
    source = read_bytes(file)
    if b"\0" in source[:1024]:
        return ModuleFile(styles.JSON_FILE, source, [])
    source = source.removeprefix(b"\xef\xbb\xbf")
    if source.partition(b"\n")[0].endswith(b"\r"):  # a checkout on Windows; no shell could run it
        source = source.replace(b"\r\n", b"\n")
    source = source.replace(_COMMON_MARKER, b"from ansible.module_utils.basic import *")
    first_line = os.fsdecode(source[2:].partition(b"\n")[0]).split() if source.startswith(b"#!") else []
    if _USES_MODULE_UTILS.search(source):
        return ModuleFile(styles.PYTHON, source, first_line)
    if not first_line:
        raise InputError("a module's first line names its interpreter, such as #!/bin/sh", Place(shown(file), 1))
    if styles.JSON_MARKER in source:
        return ModuleFile(styles.JSON_INSIDE, source, first_line)
    return ModuleFile(styles.JSON_FILE if b"WANT_JSON" in source else styles.PAIRS_FILE, source, first_line)


def require_ansible() -> AnsibleInstall:
    require_collection(BUILTIN)
    ansible = find_ansible()
    assert ansible
    oldest, newest = (".".join(map(str, pick(LEAST_PYTHON))) for pick in (min, max))
    if ansible.series < min(LEAST_PYTHON):
        raise InputError(f"{ansible} is too old to run its modules from here; install {oldest} or newer")
    if ansible.series > max(LEAST_PYTHON):
        message = f"{ansible} is newer than {newest}, the last whose modules were tested with this provision"
        warnings.warn(SourceWarning(message), stacklevel=1)
    return ansible


def program_of(module: ForeignModule, controller: Controller) -> dict[str, Any]:
    """The fields of the agent's Program."""
    assert module.file
    read, of_ansible = read_module(module.file), dict[str, Any]()
    if read.style == styles.PYTHON:
        ansible, own = require_ansible(), current_project().plugin_search_path("module_utils")
        with _PACKING:  # or every target's thread would pack the same at once
            parts = [_core(ansible), *_python_parts(module, ansible, tuple(filter(os.path.isdir, own)))]
        least = LEAST_PYTHON[min(ansible.series, max(LEAST_PYTHON))]
        entry, of_ansible = module.python_name, {"ansible_version": ansible.version, "least_python": least}
        if controller.is_here:  # for localhost, people install a module's libraries beside Ansible
            of_ansible["in_place_of"] = {sys.executable: list(ansible.python)}
    else:
        entry = f"scripts/{hashlib.sha1(read.source).hexdigest()}/{module.file.name}"
        parts = [_single(entry, read.source)]
    return {
        "name": module.name,
        "called": module.python_name.removeprefix(f"{LEGACY}.") if module.is_in_library else module.name,
        "style": read.style,
        "entry": entry,
        "parts": [[part.name, [controller.offer_data(part.data), len(part.data), part.sha1]] for part in parts],
        "interpreter": _interpreter(read, controller),
        # Ansible runs a plain script in check mode too, whether or not it knows of that.
        "previews": read.style == styles.PYTHON or b"_ansible_check_mode" in read.source,
        **of_ansible,
    }


def _interpreter(read: ModuleFile, controller: Controller) -> list[str]:
    """Empty for the agent's own Python, which is the one that `ansible_python_interpreter` names."""
    words = read.first_line
    name = os.path.basename(words[0]) if words else ""
    if read.style == styles.PYTHON and (not name.startswith("python") or words[0] == "/usr/bin/python3"):
        return []
    if name in ("", "python"):
        return []
    # As in Ansible, `ansible_NAME_interpreter` takes the place of the NAME in the first line.
    chosen = controller.variable(f"ansible_{name}_interpreter") if name.isidentifier() else None
    return [*shlex.split(str(chosen)), *words[1:]] if chosen else words


@functools.cache
def _core(ansible: AnsibleInstall) -> _Part:
    """All of it, since some files are loaded by name and not by an import."""
    files = {
        str(file.relative_to(ansible.package.parent)): read_bytes(file)
        for file in (ansible.package / "module_utils").rglob("*.py")
    }
    return _zipped(CORE, {**files, "ansible/__init__.py": f"__version__ = {ansible.version!r}\n".encode()})


@functools.cache
def _python_parts(module: ForeignModule, ansible: AnsibleInstall, own_folders: tuple[Path, ...]) -> list[_Part]:
    assert module.file
    source, imported = read_module(module.file).source, ImportedFiles(ansible.package / "module_utils", own_folders)
    if not module.name.startswith(f"{BUILTIN}."):
        imported.add_imports_of(source, module.python_name.rpartition(".")[0], module.file)
    return [_single(path, data) for path, data in {**imported.files, path_of(module.python_name): source}.items()]


@functools.cache
def _single(path: str, data: bytes) -> _Part:
    return _zipped(hashlib.sha1(os.fsencode(path)).hexdigest(), {path: data})


def _zipped(name: str, files: Mapping[str, bytes]) -> _Part:
    """Without times, so that a schedule which holds it is the same each time that it is built."""
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w") as archive:
            for path in sorted(files):
                archive.writestr(zipfile.ZipInfo(path), files[path], zipfile.ZIP_DEFLATED, compresslevel=3)
        return _Part(name, buffer.getvalue(), hashlib.sha1(buffer.getvalue()).hexdigest())
