"""The conda layer: archives are fetched and verified first, then linked offline from a cache of their own."""

import json
import os
from typing import Dict, List, Optional
from urllib.parse import quote

from provision.agent.apply.actions import StepContext
from provision.agent.envs.layout import read_bytes
from provision.agent.envs.model import CondaPackage
from provision.agent.envs.restore.conda_archives import CondaArchives, CondaProblems, SavedArchive, with_ending
from provision.agent.envs.restore.installers import run_installer
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.failure import Failure
from provision.agent.filesystem import FILE
from provision.agent.system.program_errors import require_success
from provision.agent.system.redact import without_marks
from provision.agent.view import View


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
        self._saved: Dict[str, SavedArchive] = {}

    def fetch(self, archives: CondaArchives) -> List[str]:
        """Returns what could not be had, and why."""
        problems = CondaProblems()
        for package in self._packages:
            self._context.heartbeat.show(f"fetching {package.name} {package.version}")
            subdir = "noarch" if "/noarch/" in package.url else "packages"
            path = os.path.join(self._stage, "channel", subdir, "-".join(package[:3]))
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                self._saved[package.name] = saved = archives.save(package, path)
            except Failure as failure:
                problems.add(package, failure)
                continue
            os.rename(path, path + saved.ending)
            self._lines.append("file://" + quote(os.fsencode(path + saved.ending), safe="/+!"))
        return problems.lines()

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
        saved, url = self._saved[package.name], without_marks(package.url)
        if saved.is_repacked:  # these describe our archive
            record = {name: value for name, value in record.items() if name not in ("sha256", "md5", "size")}
        if package.sha256 or package.md5 or package.depends:
            record.update(depends=package.depends)
        elif not saved.is_repacked:  # conda's history knows neither the file nor what it depends on
            url = with_ending(url, saved.ending)
        record.update(url=url, fn=os.path.basename(url) or record.get("fn"), channel=without_marks(package.channel))
        record.update({name: value for name, value in (("sha256", package.sha256), ("md5", package.md5)) if value})
        record.update(package_tarball_full_path=os.path.join(package.cache, os.path.basename(record["url"])))
        root.write(path, json.dumps(record, indent=2).encode())
