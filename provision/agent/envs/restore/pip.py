"""The pip layer: downloaded where there is a network, and installed later without one."""

import configparser
import json
import os
import re
import shutil
from typing import Dict, Iterator, List, Optional
from urllib.parse import quote

from provision.agent.envs.dists import canonical, recorded_hashes
from provision.agent.envs.findings import first_few
from provision.agent.envs.layout import names_in
from provision.agent.envs.model import EDITABLE, INDEX, VCS, CapturedClone, PipPackage
from provision.agent.envs.restore.installers import run_installer
from provision.agent.envs.restore.pip_copies import PipCopies
from provision.agent.envs.restore.plan import RestorePlan
from provision.agent.envs.restore.records import fix_record
from provision.agent.envs.restore.repositories import CloneRestorer
from provision.agent.envs.restore.root import RestoreRoot
from provision.agent.envs.restore.servers import ANSWER_SECONDS, PIP_PROBE, Servers, pip_indexes
from provision.agent.envs.restore.verified_files import Damage
from provision.agent.failure import Failure
from provision.agent.filesystem import is_within
from provision.agent.steps import Ran
from provision.agent.system.program_errors import error_line, require_success
from provision.agent.system.redact import MARK, without_marks
from provision.agent.tools.pip.install import probe_command

_SOURCES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX")
_ASK_SITES = "import site,sys;print(*site.getsitepackages([sys.base_prefix,sys.prefix]),sep='\\n')"


class PipLayer:
    def __init__(self, plan: RestorePlan, root: RestoreRoot, downloads: str) -> None:
        self._plan, self._root, self._downloads, self._context = plan, root, downloads, root.context
        self._python, self._wheels = os.path.join(root.prefix, "bin/python"), os.path.join(downloads, "wheels")
        self._copies = PipCopies(downloads)
        self._servers = Servers(root.context)

    def _run(self, argv: List[str], variables: Optional[Dict[str, str]] = None) -> Ran:
        return run_installer(self._context, argv, self._downloads, variables)

    def _bundled(self) -> List[str]:
        python, *probe = probe_command(self._python)
        ran = self._run([python, "-I", *probe, "wheels"])
        return [] if ran.rc else list(json.loads(os.fsdecode(ran.stdout.rpartition(b"\n")[2])))

    def _pip(self, bundled: List[str]) -> List[str]:
        """The env may have no pip, or be about to get another. The interpreter's own starts faster than a wheel."""
        listed = self._run([self._python, "-Ic", _ASK_SITES]).stdout
        found = [
            f"{site}/pip" for site in os.fsdecode(listed).splitlines() if os.path.isfile(f"{site}/pip/__main__.py")
        ]
        wheels = [f"{path}/pip" for path in bundled if os.path.basename(path).startswith("pip-")]
        if wheels and any(package.name == "pip" for package in self._plan.snapshot.pip):
            found = [path for path in found if not is_within(path, self._root.prefix)]
        if found or wheels:
            return [self._python, "-I", (found or wheels)[0]]
        outside = self._context.view.which("pip3") or self._context.view.which("pip")
        if outside is None:
            raise Failure(f"{self._python} has no ensurepip, and there is no pip on the PATH; install or load one")
        return [outside, "--python", self._python]

    def fetch(self, folders: List[str]) -> Iterator[str]:
        """Yields what could not be downloaded, and why."""
        lacking = [package for package in self._plan.fetched if not self._copies.has(package)]
        if not lacking:
            return
        os.makedirs(self._wheels, exist_ok=True)
        bundled = self._bundled()
        download = [*self._pip(bundled), "download", "--no-deps", *(f"--find-links={folder}" for folder in folders)]
        wanted = []
        for package in lacking:
            own = [path for path in bundled if _is_of(package, os.path.basename(path))]
            if package.origin == INDEX and own:
                shutil.copy(own[0], self._wheels)
            elif package.origin == INDEX:
                wanted.append(package)
            else:
                yield from self._fetch_direct(package, download, folders)
        # An index may have a stranger's package of the same name, so it isn't asked for what the folders hold.
        held = [name for folder in folders for name in names_in(folder)]
        local = [package for package in wanted if any(_is_of(package, name) for name in held)]
        yield from self._fetch_pinned([*download, "--no-index"], local)
        yield from self._fetch_from_index(download, [package for package in wanted if package not in local])

    def _fetch_from_index(self, download: List[str], packages: List[PipPackage]) -> Iterator[str]:
        """pip itself is asked whether it reaches its indexes, as only it knows their proxies and logins."""
        if not packages:
            return
        self._context.heartbeat.show("asking pip's index")
        settings = self._index_settings()
        ran = self._run([*download, *PIP_PROBE, "--dest", self._wheels, f"{packages[0].name}===absent"], settings)
        problems, reachable = pip_indexes(ran.stdout + ran.stderr)
        if not problems:
            yield from self._fetch_pinned(download, packages)
            return
        if not reachable:
            download = [*download, "--no-index"]
        elif not any("*" in index for index in reachable):  # pip hides their logins
            settings.update(PIP_INDEX_URL=reachable[0], PIP_EXTRA_INDEX_URL=" ".join(reachable))
        options = ["--retries=0", f"--timeout={ANSWER_SECONDS}", "--dest", self._wheels]
        if self._run([*download, *options, "--", *map(_pinned, packages)], settings).rc:
            names = first_few([f"{package.name} {package.version}" for package in packages])
            yield f"{'; '.join(problems)}, and no env or cache here has an intact {names}"
        else:
            self._context.report.warnings.extend(problems)

    def _fetch_pinned(self, download: List[str], packages: List[PipPackage]) -> Iterator[str]:
        if packages and self._download(download, self._wheels, [_pinned(package) for package in packages]):
            # pip stops at the first, and people need the whole list.
            for package in packages:
                problem = self._download(download, self._wheels, [_pinned(package)])
                if problem:
                    yield f"{package.name} {package.version} (pip): {problem}"

    def _fetch_direct(self, package: PipPackage, download: List[str], folders: List[str]) -> Iterator[str]:
        folder, url = os.path.join(self._downloads, package.name), without_marks(package.url)
        if package.origin == VCS:
            clone = CapturedClone(package.name, "", url, commit=package.revision, bases=[package.revision])
            problem = CloneRestorer(folder, self._context, self._servers).fetch(clone, self._plan.archive)
        else:
            copies = [
                path for path in (os.path.join(f, os.path.basename(url)) for f in folders) if os.path.isfile(path)
            ]
            url = "file://" + quote(os.fsencode(copies[0])) if copies else url
            problem = self._download(download, folder, [url + f"#sha256={package.revision}" * bool(package.revision)])
        if problem:
            yield f"{package.name} {package.version} (pip, from {package.url}): {problem}"

    def _download(self, download: List[str], folder: str, specs: List[str]) -> str:
        ran = self._run([*download, "--dest", folder, "--", *specs], self._index_settings())
        return error_line(ran) if ran.rc else ""

    def _index_settings(self) -> Dict[str, str]:
        """Where the original looked for packages, unless this account says otherwise."""
        snapshot, parser = self._plan.snapshot, configparser.RawConfigParser(strict=False)
        try:
            for file in (file for file in snapshot.files if file.path == "pip.conf" and file.kept):
                parser.read_string(os.fsdecode(self._plan.archive.contents[file.sha256]))
        except configparser.Error:
            pass
        pairs = (pair for section in parser.sections() for pair in parser.items(section))
        stated = {**{"PIP_" + key.upper().replace("-", "_"): value for key, value in pairs}, **snapshot.variables}
        return {
            name: " ".join(map(without_marks, stated[name].split()))
            for name in _SOURCES
            if name in stated and name not in self._context.view.environment and "\0" not in stated[name]
            if MARK not in stated[name] or name != "PIP_INDEX_URL"  # the account's pip.conf may have the login
        }

    def install(self) -> None:
        """Wheels first, as builds need them. pip uninstalls nothing: the snapshot lists conda's removed files."""
        plan, root = self._plan, self._root
        copied = [package for package in [*plan.fetched, *plan.built] if self._copies.has_files(package)]
        installed = [package for package in [*plan.fetched, *plan.built] if not self._copies.has_files(package)]
        pip = self._pip(self._bundled()) if installed else []
        install = [*pip, "install", "--no-deps", "--ignore-installed", "--no-warn-script-location"]
        sources = {package.record: self._source_of(package) for package in installed}
        wheels = [source for source in sources.values() if source.endswith(".whl")]
        if wheels:
            argv = [*install, "--isolated", "--no-index", *wheels]
            require_success("pip install", self._run(argv, {"PIP_CONFIG_FILE": os.devnull}))
        self._copies.move_into(root, copied)
        self._compile([package for package in copied if package.installer != "uv"])
        for package in plan.embedded:
            for file in package.files:
                root.restore_file(file)
        for package in installed:
            if sources[package.record] not in wheels:
                self._build(
                    package, [*install, *["--editable"] * (package.origin == EDITABLE), sources[package.record]]
                )
        for package in [*plan.embedded, *plan.fetched, *filter(self._copies.has, plan.built)]:
            rewritten = {file.path: root.content(file) for file in package.files if file.portable and file.kept}
            fix_record(package, rewritten if package in plan.embedded else {}, root)

    def _compile(self, packages: List[PipPackage]) -> None:
        """As pip does, since teammates can't write the bytecode later. Files that don't compile are ignored."""
        prefix, damage, listing = self._root.prefix, Damage(self._plan.snapshot), f"{self._downloads}/compile"
        paths = [path for package in packages for path in recorded_hashes(prefix, package.record)]
        paths = [
            path for path in paths if path.endswith(".py") and "/site-packages/" in path and not damage.covers(path)
        ]
        if paths:
            with open(listing, "wb") as file:
                file.writelines(os.fsencode(f"{prefix}/{path}\n") for path in paths)
            self._context.heartbeat.show("compiling bytecode")
            self._run([self._python, "-IS", "-Wignore", "-m", "compileall", "-qq", "-i", listing])

    def _source_of(self, package: PipPackage) -> str:
        if self._copies.has(package):
            return self._copies.wheel(package)
        if package in self._plan.built:
            return os.path.join(self._root.prefix, self._plan.snapshot.places[package.url])
        folder = self._wheels if package.origin == INDEX else os.path.join(self._downloads, package.name)
        if package.origin == VCS:
            return os.path.join(folder, package.subdirectory)
        names = [name for name in names_in(folder) if package.origin != INDEX or _is_of(package, name, False)]
        if not names:
            raise Failure(f"the download of {package.name} is gone; remove {self._root.prefix}, and restore again")
        return os.path.join(folder, max(names, key=lambda name: _is_of(package, name)))

    def _build(self, package: PipPackage, argv: List[str]) -> None:
        """Against the env's own packages, as extensions must be. Failing that, with build tools from an index."""
        path = f"{self._root.prefix}/bin:{self._context.view.environment.get('PATH', os.defpath)}"
        settings = {**self._index_settings(), "PATH": path, "PIP_USER": "0"}
        ran = self._run([*argv, "--no-build-isolation"], settings)
        if ran.rc and any(word in ran.stderr for word in (b"BackendUnavailable", b"No module named", b"bdist_wheel")):
            ran = self._run(argv, settings)
        require_success(f"building {package.name}", ran)


def _pinned(package: PipPackage) -> str:
    return f"{package.name}=={package.version}"


def _is_of(package: PipPackage, file: str, exactly: bool = True) -> bool:
    """Whether this wheel or source archive is the package's."""
    name, _, rest = file.partition("-") if file.endswith(".whl") else file.rpartition("-")
    return canonical(name) == package.name and (
        not exactly or bool(re.match(rf"{re.escape(package.version)}(-|\.tar|\.zip)", rest))
    )
