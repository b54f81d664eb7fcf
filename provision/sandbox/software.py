"""Wheels and projects that install with no network, for the playbooks that build envs."""

from __future__ import annotations

import base64
import hashlib
import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from provision.sandbox.sample_data import make_repository

Files = Mapping[str, str]
Extras = Mapping[str, Sequence[str]]

_BACKEND = '''"""A build backend with no dependencies. $BUILD_FLAVOUR ends up in the wheel, as in a real extension."""
import base64, hashlib, json, os, sys, zipfile


def _build(folder, editable):
    with open("project.json") as file:
        project = json.load(file)
    name, info = project["name"], "{name}-{version}.dist-info".format(**project)
    print("compiling", name, "in", os.environ.get("TMPDIR"))
    if os.path.exists("BROKEN"):
        sys.exit("error: " + open("BROKEN").read())
    files = {info + "/METADATA": project["metadata"], info + "/WHEEL": project["wheel"]}
    files[name + "_build.py"] = "FLAVOUR = %r\\n" % os.environ.get("BUILD_FLAVOUR")
    if editable:
        files["__editable__.%s.pth" % name] = os.path.abspath("src") + "\\n"
    else:
        for parent, _, names in os.walk("src"):
            for path in (os.path.join(parent, child) for child in names if not child.endswith(".pyc")):
                files[os.path.relpath(path, "src")] = open(path).read()
    record = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += "%s,sha256=%s,%d\\n" % (path, digest, len(text.encode()))
    files[info + "/RECORD"] = record + info + "/RECORD,,\\n"
    wheel = "{name}-{version}-py3-none-any.whl".format(**project)
    with zipfile.ZipFile(os.path.join(folder, wheel), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    return _build(wheel_directory, False)


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return _build(wheel_directory, True)
'''

_WHEEL = "Wheel-Version: 1.0\nGenerator: provision\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def add_software(folder: Path) -> None:
    for name, version in (("numerics", "1.0"), ("numerics", "2.0"), ("progress", "4.1"), ("debugger", "0.3")):
        wheel(folder / "wheels", name, version)
    make_repository(folder / "models.git", project_files("models", "0.1", ["numerics"], {"train": ["progress"]}))
    make_repository(folder / "kernels.git", project_files("kernels", "0.1"))


def _metadata(name: str, version: str, requires: Sequence[str], extras: Extras | None) -> str:
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requires]
    for extra, requirements in (extras or {}).items():
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {r}; extra == "{extra}"' for r in requirements)]
    return "\n".join(lines) + "\n"


def distribution(
    name: str,
    version: str,
    files: Files | None = None,
    requires: Sequence[str] = (),
    extras: Extras | None = None,
    installer: str | None = None,
) -> Files:
    """A package's files with its dist-info. Unless `files` says otherwise, it is one package that has VERSION."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    files = dict(files or {f"{module}/__init__.py": f"VERSION = {version!r}\n"})
    files.update({f"{info}/METADATA": _metadata(name, version, requires, extras), f"{info}/WHEEL": _WHEEL})
    files.update({f"{info}/INSTALLER": installer + "\n"} if installer else {})
    record = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(text.encode())}\n"
    return {**files, f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}


def wheel(
    folder: Path | str,
    name: str,
    version: str,
    files: Files | None = None,
    requires: Sequence[str] = (),
    extras: Extras | None = None,
) -> Path:
    path = Path(folder) / f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in distribution(name, version, files, requires, extras).items():
            archive.writestr(zipfile.ZipInfo(member, (2020, 1, 1, 0, 0, 0)), text)
    return path


def project_files(name: str, version: str, requires: Sequence[str] = (), extras: Extras | None = None) -> Files:
    described = {"name": name, "version": version, "metadata": _metadata(name, version, requires, extras)}
    return {
        f"src/{name}/__init__.py": f"VERSION = {version!r}\n",
        "project.json": json.dumps({**described, "wheel": _WHEEL}, indent=1) + "\n",
        "pyproject.toml": _PYPROJECT,
        "backend.py": _BACKEND,
        ".gitignore": "__pycache__/\n*.so\n",
    }
