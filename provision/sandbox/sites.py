"""The kinds of site that a sandbox can stand in for: their storage, variables and programs, and a new home."""

from __future__ import annotations

import contextlib
import grp
import os
import shlex
from pathlib import Path
from typing import ClassVar, NamedTuple

from provision.sandbox import scripts
from provision.sandbox.files import folder_name, quoted, write
from provision.sandbox.sample_data import add_sample_data
from provision.sandbox.software import add_software

_NO_GROUP = (65534, 2**32 - 2)  # what unmapped groups show as, on Linux and macOS


class Site:
    """Homes and nothing else. Login nodes go by the first one's name, and so share theirs."""

    name: ClassVar[str] = "plain"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def home(self, machine: str, login: str) -> Path:
        return self.folder / "home" / folder_name(machine) / folder_name(login)

    def fill_storage(self, staged: Path) -> None:
        """Make what all accounts share, in what becomes `folder`."""

    def make_personal_storage(self, login: str) -> None:
        """Make an account's folders outside its home. They may exist."""

    def fill_home(self, staged: Path, machine: str, login: str) -> None:
        write(staged / ".profile", scripts.SKELETON_PROFILE)
        write(staged / ".bashrc", scripts.SKELETON_BASHRC)

    def variables(self) -> dict[str, str]:
        """What every shell has."""
        return {}

    def login_lines(self) -> list[str]:
        """What only login shells run."""
        return []

    def programs(self) -> dict[str, str]:
        """Scripts by name, which come first on PATH."""
        return {}


class Supercomputer(Site):
    """Login nodes that share one home, and team and personal areas that only login shells know."""

    name = "supercomputer"
    _PERSONAL_AREAS = ("work", "scratch", "store")
    _TEAM_AREAS = (*_PERSONAL_AREAS, "flash")

    def home(self, machine: str, login: str) -> Path:
        return self.folder / "home" / folder_name(login)

    def fill_storage(self, staged: Path) -> None:
        (staged / "projects").mkdir()
        for area in (staged / name / "team" for name in self._TEAM_AREAS):
            area.mkdir(parents=True)
            with contextlib.suppress(OSError):  # some filesystems have no groups
                os.chown(area, -1, team_group().id)
                area.chmod(0o2770)
        work = staged / "work" / "team"
        write(work / "start-prod", "echo 'stand-in for the production environment'\n", 0o660)
        for name, text in scripts.CLOUD_SDK.items():
            write(work / "lib" / "google-cloud-sdk" / name, text, 0o770 if name.startswith("bin/") else 0o660)
        for folder in (path for path in work.rglob("*") if path.is_dir()):
            with contextlib.suppress(OSError):
                folder.chmod(0o2770)
        add_sample_data(work)
        add_software(staged / "software")

    def make_personal_storage(self, login: str) -> None:
        for name in self._PERSONAL_AREAS:
            (self.folder / name / "users" / folder_name(login)).mkdir(0o700, parents=True, exist_ok=True)

    def fill_home(self, staged: Path, machine: str, login: str) -> None:
        super().fill_home(staged, machine, login)
        write(staged / ".conda" / "environments.txt", "")
        write(staged / ".conda" / "pkgs" / "urls.txt", "https://conda.example.org/noarch/tzdata-2025a-0.conda\n")

    def login_lines(self) -> list[str]:
        return [
            f"export TEAM_GROUP={shlex.quote(team_group().name)}",
            f"export SOFTWARE={quoted(self.folder / 'software')}",
            *(f"export TEAM_{name.upper()}={quoted(self.folder / name / 'team')}" for name in self._TEAM_AREAS),
            *(f'export {name.upper()}={quoted(self.folder / name / "users")}/"$USER"' for name in self._PERSONAL_AREAS),
        ]

    def programs(self) -> dict[str, str]:
        return {"idrproj": scripts.DEFAULT_PROJECT.format(folder=quoted(self.folder / "projects"))}


class Lab(Site):
    """Machines that each have their own home, with a fast and a large shared filesystem."""

    name = "lab"

    def fill_storage(self, staged: Path) -> None:
        (staged / "nfs").mkdir()
        add_sample_data(staged / "nfs" / "team")
        (staged / "zdata" / "users").mkdir(parents=True)
        write(staged / "zdata" / "software" / "Miniconda3.sh", scripts.CONDA_INSTALLER)

    def make_personal_storage(self, login: str) -> None:
        for parent in ("nfs", "zdata/users"):
            (self.folder / parent / folder_name(login)).mkdir(0o700, exist_ok=True)

    def fill_home(self, staged: Path, machine: str, login: str) -> None:
        super().fill_home(staged, machine, login)
        write(staged / ".bash_history", f"ssh {shlex.quote(machine)}\nnvidia-smi\n", 0o600)
        write(staged / ".gitconfig", "[pull]\n\tff = only\n")

    def variables(self) -> dict[str, str]:
        return {"NFS": str(self.folder / "nfs"), "ZDATA": str(self.folder / "zdata")}


SITES: dict[str, type[Site]] = {site.name: site for site in (Site, Supercomputer, Lab)}


class Group(NamedTuple):
    id: int
    name: str


def team_group() -> Group:
    """One of the caller's groups: if possible not the primary one, so that switching to it shows."""
    primary = os.getegid()
    # The higher the id, the less likely it is a system group such as sudo.
    others = sorted((gid for gid in os.getgroups() if gid not in (primary, *_NO_GROUP)), reverse=True)
    for gid in (*others, primary):
        with contextlib.suppress(KeyError):
            return Group(gid, grp.getgrgid(gid).gr_name)
    return Group(primary, str(primary))
