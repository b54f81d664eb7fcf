"""The conda layer: archives are fetched and verified first, then linked offline from a cache of their own."""

import hashlib
import json
import os
from typing import Dict, Iterator, List, Optional
from urllib.parse import quote, urlsplit

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.layout import read_bytes
from provision.agent.envs.model import CondaPackage
from provision.agent.envs.restore.installers import run_installer
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE
from provision.agent.system.program_errors import require_success
from provision.agent.system.redact import without_marks
from provision.agent.tools.http.download import Download
from provision.agent.view import View

_ENDINGS = (".conda", ".tar.bz2")


def find_conda(view: View, given: Optional[str]) -> Optional[str]:
    known = [view.environment.get("MAMBA_EXE"), "micromamba", "mamba", view.environment.get("CONDA_EXE"), "conda"]
    return next(filter(None, (view.which(name) for name in ([given] if given else known) if name)), None)


def in_order(packages: List[CondaPackage]) -> List[CondaPackage]:
    """Each after what it depends on: micromamba links an explicit list as it is given."""
    by_name: Dict[str, CondaPackage] = {package.name: package for package in packages}
    ordered: List[CondaPackage] = []

    def visit(name: str) -> None:
        package = by_name.pop(name, None)
        if package:
            for dependency in (spec.split()[0] for spec in package.depends if spec.strip()):
                if (name, dependency) != ("python", "pip"):
                    visit(dependency)
            ordered.append(package)

    for name in ["python", *by_name]:
        visit(name)
    return ordered


class CondaLayer:
    def __init__(self, packages: List[CondaPackage], stage: str, context: StepContext) -> None:
        self._packages, self._stage, self._context = in_order(packages), os.path.join(stage, "conda"), context
        self._lines: List[str] = []

    def fetch(self, folders: List[str]) -> Iterator[str]:
        """Yields each failure. A copy with the right hash, in `folders` or a package cache, will do."""
        caches = self._context.view.environment.get("CONDA_PKGS_DIRS", "").split(",")
        for package in self._packages:
            self._context.heartbeat.show(f"fetching {package.name} {package.version}")
            try:
                self._fetch(package, list(filter(None, [*folders, package.cache, *caches])))
            except Failure as failure:
                yield f"{package.name} {package.version} {package.build} (conda): {failure.message}"

    def _fetch(self, package: CondaPackage, folders: List[str]) -> None:
        stem, url, view = "-".join(package[:3]), without_marks(package.url), self._context.view
        for path in (os.path.join(folder, stem + ending) for folder in folders for ending in _ENDINGS):
            is_there = os.path.isfile(os.path.join(view.folder, path)) and view.may(path, os.R_OK)
            if is_there and self._save(package, path[path.rindex(stem) :], view.content(path)):
                return
        ending = next((ending for ending in _ENDINGS if urlsplit(url).path.endswith(ending)), None)
        if ending is None:
            raise Failure("its record has no URL")
        content = Download(url, os.path.dirname(self._stage)).apply(self._context).content
        if content is None or not self._save(package, stem + ending, content):
            raise Failure(f"{package.url} no longer has the recorded hash")

    def _save(self, package: CondaPackage, name: str, content: Content) -> bool:
        subdir = "noarch" if "/noarch/" in package.url else "packages"
        path = os.path.join(self._stage, "channel", subdir, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        digest = hashlib.new("sha256" if package.sha256 or not package.md5 else "md5")
        with open(path, "wb") as file:
            for chunk in content.chunks():
                digest.update(chunk)
                file.write(chunk)
        if (package.sha256 or package.md5) not in ("", digest.hexdigest()):
            return False
        self._lines.append("file://" + quote(os.fsencode(path), safe="/+!"))
        return True

    def install(self, program: str, root: RestoreRoot) -> None:
        """With a home and a cache that are then deleted, so that the new env shares no inode with any other."""
        os.makedirs(self._stage, exist_ok=True)
        listing = os.path.join(self._stage, "explicit.txt")
        with open(listing, "w") as file:
            file.write("\n".join(["@EXPLICIT", *self._lines, ""]))
        own = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), self._stage)
        own.update(CONDA_PKGS_DIRS=f"{self._stage}/pkgs", CONDA_ALLOW_SOFTLINKS="false", CONDA_ALWAYS_SOFTLINK="false")
        own.update(MAMBA_ROOT_PREFIX=f"{self._stage}/root", CONDA_NOTIFY_OUTDATED_CONDA="false")
        if self._lines:
            argv = [program, "create", "--yes", "--offline", "--prefix", root.prefix, "--file", listing]
            require_success(os.path.basename(program), run_installer(self._context, argv, self._stage, own))
        else:
            root.write("conda-meta/history", b"")
        for package in self._packages:
            self._fix_record(package, root)

    def _fix_record(self, package: CondaPackage, root: RestoreRoot) -> None:
        """The record names the staged archive, and must name the channel."""
        path = f"conda-meta/{'-'.join(package[:3])}.json"
        if self._context.view.kind(root.locate(path)) != FILE:
            raise Failure(f"the archive of {package.name} {package.version} holds another package")
        record = json.loads(read_bytes(root.locate(path)).decode("utf-8"))
        record.update(url=without_marks(package.url), channel=without_marks(package.channel), depends=package.depends)
        record.update({name: value for name, value in (("sha256", package.sha256), ("md5", package.md5)) if value})
        record.update(package_tarball_full_path=os.path.join(package.cache, os.path.basename(record["url"])))
        root.write(path, json.dumps(record, indent=2).encode())
