"""Finds the user's own Ansible. Nothing asks for it until a playbook names something that we lack."""

from __future__ import annotations

import functools
import importlib.util
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from provision.errors import InputError, Place
from provision.source.programs import output_of

HOW_TO_INSTALL = "install provision with its `ansible` extra, or put `ansible-playbook` on PATH"

# `-c` puts the current folder first on the path, and many projects have a folder called `ansible`.
_WHERE = (
    "import sys; sys.path[:] = filter(None, sys.path); import importlib.util, json; "
    "print(json.dumps([importlib.util.find_spec('ansible').origin, sys.path]))"
)
_SECONDS = 60


class AnsibleInstall(NamedTuple):
    package: Path  # the folder of the Python package `ansible`
    version: str  # of ansible-core
    python_path: tuple[Path, ...]  # where its Python finds packages, collections among them
    python: tuple[str, ...] = (sys.executable,)  # the command that starts its Python

    @property
    def series(self) -> tuple[int, int]:
        major, minor = re.findall(r"\d+", self.version)[:2]
        return int(major), int(minor)

    def __str__(self) -> str:
        return f"ansible-core {self.version}"


def find_ansible() -> AnsibleInstall | None:
    """The one in provision's own environment, or else the one behind `ansible-playbook` on PATH."""
    return _own() or _behind(shutil.which("ansible-playbook"))


@functools.cache
def _own() -> AnsibleInstall | None:
    spec = importlib.util.find_spec("ansible")
    return _at(Path(spec.origin).parent, sys.path) if spec and spec.origin else None


@functools.cache
def _behind(program: str | None) -> AnsibleInstall | None:
    if program is None:
        return None
    place = Place(program)
    with open(program, "rb") as file:
        interpreter = re.match(rb"#!(.*\bpython[\d.]*\b.*)", file.readline(4096))
    if interpreter:  # twenty times quicker than starting Ansible
        python = shlex.split(interpreter[1].decode())
        said = output_of([*python, "-c", _WHERE], "its Python", place, seconds=_SECONDS)
        origin, python_path = json.loads(said.splitlines()[-1])
        found = _at(Path(origin or "").parent, python_path)
    else:  # a wrapper, such as pyenv's
        said = output_of([program, "--version"], "ansible-playbook --version", place, seconds=_SECONDS)
        location = re.search(r"module location = (.*)", said.decode(errors="surrogateescape"))
        found = location and _at(Path(location[1]), [str(Path(location[1]).parent)])
        python = re.findall(r"(?m)python version = .*\((/.*)\)$", said.decode(errors="surrogateescape"))
    if not found:
        raise InputError("this program has no Ansible behind it; install Ansible again", place)
    return found._replace(python=tuple(python) or found.python)


def _at(package: Path, python_path: list[str]) -> AnsibleInstall | None:
    release = package / "release.py"
    version = release.is_file() and re.search(
        r"""(?m)^__version__ = ['"](\d+\.\d+[^'"]*)""", release.read_text("utf-8")
    )
    folders = tuple(Path(folder) for folder in python_path if folder)
    return AnsibleInstall(package, version[1], folders) if version else None
