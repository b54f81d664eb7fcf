"""Packages that install with no network: a file:// conda channel, a wheelhouse, and projects in git.

channel = Channel(tmp_path / "channel")            # channel.url, for -c
channel.add_python()                               # `python` and `pip`, on top of a Python of this machine
channel.add("tool", "1.0", {"bin/tool": f"#!/bin/sh\\necho {PLACEHOLDER}\\n"}, depends=["python"])
channel.add_module("demo", "1.0")                  # noarch: python; `import demo` has VERSION
wheel(tmp_path / "wheels", "six", "1.16", requires=["demo"], extras={"fast": ["speedups"]})
project(tmp_path / "mylib", "mylib", "0.1")        # builds, also as editable, with no setuptools
commit(tmp_path / "mylib")                         # makes the repository if need be; returns the commit
subprocess.run([need_micromamba(), ...], env=offline_environment(home, wheels))
"""

import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from provision.sandbox.software import distribution, project_files, wheel
from tests.support.needs import SYSTEM_PATH, need_program

__all__ = [
    "PLACEHOLDER",
    "Channel",
    "base_python",
    "commit",
    "git",
    "mirror_python",
    "need_micromamba",
    "offline_environment",
    "project",
    "wheel",
]

PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3"  # conda puts the prefix in its place

_ASK_PYTHON = """
import ensurepip, glob, json, os, platform, sys, sysconfig
folders = [sysconfig.get_config_var("WHEEL_PKG_DIR") or "", os.path.join(ensurepip.__path__[0], "_bundled")]
wheels = [found for folder in folders if folder for found in glob.glob(os.path.join(folder, "pip-*.whl"))]
print(json.dumps([os.path.realpath(sys.executable), platform.python_version(), wheels[0]]))
"""


def need_micromamba():
    return shutil.which("micromamba", path=SYSTEM_PATH) or pytest.skip("needs micromamba (from conda-forge) on PATH")


def mirror_python(folder):
    """Makes folder/conda-forge a channel with the real packages of the Python 3.12 that .ci/run installs."""
    records = [json.loads(path.read_text()) for path in Path("/opt/provision-py312/conda-meta").glob("*.json")]
    if not records:
        pytest.skip("needs Python 3.12 from conda-forge in /opt/provision-py312")
    for subdir in {"noarch", *(record["subdir"] for record in records)}:
        place, listed = folder / "conda-forge" / subdir, {"packages": {}, "packages.conda": {}}
        place.mkdir(parents=True)
        for record in (record for record in records if record["subdir"] == subdir):
            shutil.copyfile(Path(record["extracted_package_dir"]).with_name(record["fn"]), place / record["fn"])
            fields = ("name", "version", "build", "build_number", "depends", "subdir", "sha256", "size")
            kind = "packages.conda" if record["fn"].endswith(".conda") else "packages"
            listed[kind][record["fn"]] = {name: record[name] for name in fields}
        (place / "repodata.json").write_text(json.dumps(listed))


def base_python():
    """A Python that has venv and pip's wheel, and that every account can run."""
    for candidate in ("/usr/bin/python3", getattr(sys, "_base_executable", sys.executable)):
        if (
            os.path.exists(candidate)
            and not subprocess.run([candidate, "-Ic", _ASK_PYTHON], capture_output=True).returncode
        ):
            return candidate
    return pytest.skip("needs a python3 with ensurepip (Debian package python3-venv)")


def offline_environment(home, wheels=None):
    """The whole environment for conda, pip and git, so that none of them sees the network or the real home."""
    return {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "MAMBA_ROOT_PREFIX": f"{home}/micromamba",
        "CONDA_PKGS_DIRS": f"{home}/pkgs",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(wheels or home),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
    }


class Channel:
    """A conda channel in a folder. Its index is current after every call."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.url = self.folder.as_uri()
        system, machine = "osx" if sys.platform == "darwin" else "linux", platform.machine()
        self.subdir = f"{system}-{'64' if machine == 'x86_64' else machine}"
        self._records = {"noarch": {}, self.subdir: {}}
        self._index()

    def add(self, name, version, files=None, depends=(), build="0", links=None, noarch=None):
        """`files` maps paths to text or bytes, and `links` to targets. Those in bin/ are executable. Gives the URL."""
        subdir = "noarch" if noarch else self.subdir
        index = {"name": name, "version": version, "build": build, "build_number": 0, "depends": list(depends)}
        index.update(subdir=subdir, **({"noarch": noarch} if noarch else {}))
        files = {f"share/{name}/version": version} if files is None else files
        contents = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
        paths = [{"_path": path, "path_type": "softlink", "size_in_bytes": 0} for path in links or {}]
        for path, data in contents.items():
            entry = {"_path": path, "path_type": "hardlink", "sha256": _sha256(data), "size_in_bytes": len(data)}
            if PLACEHOLDER.encode() in data:
                entry.update(file_mode="text", prefix_placeholder=PLACEHOLDER)
            paths.append(entry)
        info = {
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
            "info/files": "".join(entry["_path"] + "\n" for entry in paths),
        }
        if noarch:
            info["info/link.json"] = json.dumps({"noarch": {"type": noarch}, "package_metadata_version": 1})
        archive = self.folder / subdir / f"{name}-{version}-{build}.tar.bz2"
        with tarfile.open(archive, "w:bz2", compresslevel=1) as tar:
            for path, data in {**{path: text.encode() for path, text in info.items()}, **contents}.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(data), 0o755 if path.startswith("bin/") else 0o644
                tar.addfile(member, io.BytesIO(data))
            for path, target in (links or {}).items():
                member = tarfile.TarInfo(path)
                member.type, member.linkname = tarfile.SYMTYPE, target
                tar.addfile(member)
        data = archive.read_bytes()
        hashes = {"md5": hashlib.md5(data).hexdigest(), "sha256": _sha256(data), "size": len(data)}
        self._records[subdir][archive.name] = {**index, **hashes}
        self._index()
        return archive.as_uri()

    def add_module(self, name, version, depends=(), source=None):
        """A noarch Python package with its dist-info, as conda-forge builds them."""
        files = distribution(name, version, {f"{name}/__init__.py": source} if source else None, installer="conda")
        files = {f"site-packages/{path}": text for path, text in files.items()}
        return self.add(name, version, files, ["python", *depends], noarch="python")

    def add_python(self, python=None):
        """`python`, which borrows the standard library of a real one and has its own site-packages, and `pip`."""
        asked = subprocess.run([python or base_python(), "-Ic", _ASK_PYTHON], capture_output=True, check=True)
        executable, version, pip_wheel = json.loads(asked.stdout)
        short = ".".join(version.split(".")[:2])
        site = f"lib/python{short}/site-packages"
        files = {
            f"bin/python{short}": Path(executable).read_bytes(),
            "pyvenv.cfg": f"home = {os.path.dirname(executable)}\ninclude-system-site-packages = false\n",
            f"{site}/README.txt": "Packages go here.\n",
        }
        self.add("python", version, files, links=dict.fromkeys(("bin/python", "bin/python3"), f"python{short}"))
        with zipfile.ZipFile(pip_wheel) as archive:
            files = {f"{site}/{path}": archive.read(path) for path in archive.namelist() if not path.endswith("/")}
        files["bin/pip"] = (
            f"#!{PLACEHOLDER}/bin/python\nfrom pip._internal.cli.main import main\nraise SystemExit(main())\n"
        )
        self.add("pip", os.path.basename(pip_wheel).split("-")[1], files, ["python"])
        return version

    def remove(self, name, version):
        """Withdraw a package, as channels do."""
        for subdir, records in self._records.items():
            for file in [
                file for file, record in records.items() if (record["name"], record["version"]) == (name, version)
            ]:
                del records[file]
                (self.folder / subdir / file).unlink()
        self._index()

    def _index(self):
        for subdir, records in self._records.items():
            (self.folder / subdir).mkdir(parents=True, exist_ok=True)
            index = {"info": {"subdir": subdir}, "packages": records, "packages.conda": {}}
            (self.folder / subdir / "repodata.json").write_text(json.dumps(index))


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def git(folder, *arguments):
    """Run git there, with no configuration from this machine, and give what it printed."""
    who = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _AUTHOR.items()}
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, **who}
    argv = [need_program("git"), *map(str, arguments)]
    done = subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


_AUTHOR = {"NAME": "lead", "EMAIL": "lead@example.org"}


def commit(folder, files=None, message="Change it"):
    """Write `files`, commit all that is there, and give the commit. A new repository starts on `main`."""
    folder = Path(folder)
    for path, text in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def project(folder, name, version, requires=(), extras=None):
    """A source tree whose package is src/NAME. Its build fails while it holds a file named BROKEN."""
    (Path(folder) / "src" / name).mkdir(parents=True, exist_ok=True)
    for path, text in project_files(name, version, requires, extras).items():
        (Path(folder) / path).write_text(text)
    return Path(folder)
