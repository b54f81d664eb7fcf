"""Where things are in a conda env or a venv, found without running anything."""

import functools
import os
import re
import stat
from typing import Dict, List, Optional, Tuple

from provision.agent.envs.model import CONDA, VENV, Interpreter
from provision.agent.failure import Failure
from provision.agent.view import user_name

RESTORE_MARK = ".provision-restored"

_owner_name = functools.lru_cache(maxsize=None)(user_name)


def read_bytes(path: str) -> bytes:
    """Raises OSError for anything but a regular file, and never waits on a pipe."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(22, "not a regular file", path)
        return file.read()


def read_text(path: str) -> str:
    """Empty if it can't be read."""
    try:
        return os.fsdecode(read_bytes(path))
    except (OSError, ValueError):
        return ""


def names_in(folder: str) -> List[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def written(path: str) -> Tuple[str, int]:
    """Its owner and its modification time."""
    try:
        return owner_and_time(os.lstat(path))
    except (OSError, ValueError):
        return "", 0


def owner_and_time(found: os.stat_result) -> Tuple[str, int]:
    return _owner_name(found.st_uid), min(max(0, int(found.st_mtime)), 1 << 33)


def kind_of(prefix: str) -> Optional[str]:
    if os.path.isdir(os.path.join(prefix, "conda-meta")):
        return CONDA
    # A venv that has lost its pyvenv.cfg is one of the things that we are asked about.
    marks = ("pyvenv.cfg", "bin/activate")
    return VENV if any(os.path.isfile(os.path.join(prefix, mark)) for mark in marks) else None


class Env:
    def __init__(self, name: str) -> None:
        """`name` is absolute, and may be a link."""
        self.name = os.path.normpath(name)
        self.prefix = os.path.realpath(name)
        kind = kind_of(self.prefix)
        if kind is None:
            os.listdir(name)  # its error says best why a folder is missing or unreadable
            raise Failure(f"{name} is neither a conda env nor a venv: it has no conda-meta/ or pyvenv.cfg")
        self.kind = kind
        pairs = (line.partition("=") for line in read_text(self.path("pyvenv.cfg")).splitlines())
        self.config: Dict[str, str] = {key.strip(): value.strip() for key, _, value in pairs}
        # lib/python3.1 is a link to python3.11 in conda envs, and lib64 one to lib in venvs.
        self.sites = [
            site
            for lib in ("lib", "lib64")
            for site in (f"{lib}/{name}/site-packages" for name in names_in(self.path(lib)) if name.startswith("py"))
            if os.path.isdir(self.path(site)) and not os.path.islink(self.path(lib))
            if not os.path.islink(os.path.dirname(self.path(site)))
        ]

    def path(self, relative: str) -> str:
        return os.path.join(self.prefix, relative)

    def interpreter(self, conda_version: str = "") -> Interpreter:
        stated = conda_version or self.config.get("version") or self.config.get("version_info") or " ".join(self.sites)
        version = re.search(r"\d+\.\d+(\.\d+)?", stated)
        python = self.path("bin/python")
        if self.kind == CONDA and not conda_version and not os.path.lexists(python):
            return Interpreter()
        real, problem = os.path.realpath(python), ""
        if not os.path.lexists(python):
            real, problem = "", "bin/python is missing"
        elif not os.path.exists(python):
            problem = f"bin/python is a link to {real}, which does not exist"
        elif not os.stat(python).st_mode & 0o111:
            problem = f"{real} is not executable"
        elif self.kind == VENV and not self.config:
            problem = "pyvenv.cfg is missing, so Python doesn't see the venv's packages"
        elif self.kind == VENV and version:
            found = re.fullmatch(r"python(\d+\.\d+)", os.path.basename(real))
            if found and found.group(1) != minor_of(version.group()):
                problem = f"bin/python leads to {real}, but the packages are for Python {minor_of(version.group())}"
        return Interpreter(version.group() if version else "", real, problem)


def minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])
