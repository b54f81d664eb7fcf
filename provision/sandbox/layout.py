"""Makes the folders, programs and environment of a sandbox account."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from provision.errors import Unreachable
from provision.sandbox import scripts
from provision.sandbox.files import folder_name, publish, quoted, write
from provision.sandbox.sites import Site

LAYOUT_VERSION = 1

_LAPTOP = "laptop"  # what the shipped playbooks take for the caller's home
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# A Python that came from `module load` needs its library path.
_INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH")
_UNDER_HOME = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CONDARC": ".condarc",
    "CONDA_ENVS_PATH": ".conda/envs",
    "CONDA_PKGS_DIRS": ".conda/pkgs",
    "MAMBA_ROOT_PREFIX": ".conda",
}


@dataclass(frozen=True)
class Account:
    """What sshd would look up in passwd."""

    login: str
    home: Path
    shell: str
    environment: Mapping[str, str]


def open_account(site: Site, target: str, machine: str, login: str) -> Account:
    """Storage and homes are made once, and are then the user's. The site's programs are kept up to date."""
    root, home = site.folder.parent, site.home(machine, login)
    _make_root(root)
    if not os.path.lexists(root / _LAPTOP):
        publish(root / _LAPTOP, _fill_laptop)
    _open_cluster(site)
    shell = shutil.which("bash", path=_SYSTEM_PATH) or shutil.which("bash") or "/bin/sh"
    _install_programs(site, shell)
    scratch = site.folder / "tmp" / folder_name(machine) / folder_name(login)
    scratch.mkdir(0o700, parents=True, exist_ok=True)
    if not os.path.lexists(home):
        site.make_personal_storage(login)
        publish(home, lambda staged: site.fill_home(staged, machine, login))
    environment = {
        **{name: str(home / path) for name, path in _UNDER_HOME.items()},
        **site.variables(),
        "HOME": str(home),
        "USER": login,
        "LOGNAME": login,
        "SHELL": str(site.folder / "bin" / os.path.basename(shell)),
        "PATH": f"{site.folder / 'bin'}:{_SYSTEM_PATH}",
        "TMPDIR": str(scratch),
        "XDG_RUNTIME_DIR": str(scratch),
    }
    write(root / "login" / folder_name(target), scripts.login(environment, _INHERITED), 0o755)
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return Account(login, home, shell, {**inherited, **environment})


def _make_root(root: Path) -> None:
    root.mkdir(0o700, exist_ok=True)
    if root.stat().st_uid != os.geteuid():
        raise Unreachable(f"{root} belongs to another account; make a project of your own with `provision init`")
    write(root / ".gitignore", "*\n")


def _fill_laptop(staged: Path) -> None:
    for name, text in scripts.LAPTOP.items():
        write(staged / name, text)


def _open_cluster(site: Site) -> None:
    marker, wanted = site.folder / "layout", f"{LAYOUT_VERSION} {site.name}\n"

    def fill(staged: Path) -> None:
        site.fill_storage(staged)
        write(staged / marker.name, wanted)

    if not marker.exists():
        publish(site.folder, fill)
    if not marker.is_file() or marker.read_bytes() != wanted.encode():
        raise Unreachable(f"{site.folder} was not created for `site: {site.name}` by this version; remove it")


def _install_programs(site: Site, shell: str) -> None:
    profile = site.folder / "etc" / "profile"
    write(profile, scripts.profile(site.login_lines()))
    programs = {
        os.path.basename(shell): scripts.shell(shell, str(profile)),
        "python3": scripts.forwarding(os.path.realpath(sys.executable)),
        # The real ones would act on the caller's account, or on another.
        "crontab": scripts.CRONTAB.format(folder=quoted(site.folder)),
        **{
            name: scripts.refusing(f"{name}: the sandbox has no Slurm")
            for name in ("sbatch", "squeue", "scancel", "scrontab")
        },
        "sudo": scripts.refusing("sudo: the sandbox has no sudo"),
        **site.programs(),
    }
    git = shutil.which("git")
    if git and not shutil.which("git", path=_SYSTEM_PATH):
        programs["git"] = scripts.forwarding(git)
    for name, text in programs.items():
        write(site.folder / "bin" / name, text, 0o755)
