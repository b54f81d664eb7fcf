"""Gets a conda package's archive: from the snapshot file, a folder or a cache, and only then from its channel."""

import hashlib
import os
from typing import Dict, Iterable, Iterator, List, NamedTuple, Sequence

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.findings import first_few
from provision.agent.envs.model import CondaPackage
from provision.agent.envs.packed_names import conda_name, repacked_name
from provision.agent.envs.restore.conda_repack import repack
from provision.agent.envs.restore.servers import Servers
from provision.agent.envs.restore.source_folder import Mismatch, SourceFolder
from provision.agent.failure import Failure
from provision.agent.system.redact import without_marks
from provision.agent.tools.conda.locations import find_tool
from provision.agent.tools.http.download import Download
from provision.agent.view import View

ENDINGS = (".conda", ".tar.bz2")

_USUAL_ROOTS = (".conda", ".mamba", "micromamba", ".local/share/mamba")


class ChannelUnreachable(Failure):
    """Its message is the same for all packages of the server."""


class SavedArchive(NamedTuple):
    ending: str
    is_repacked: bool = False


class CondaArchives:
    def __init__(
        self, packed: Dict[str, Content], folders: Sequence[str], servers: Servers, context: StepContext
    ) -> None:
        self._packed, self._servers, self._context = packed, servers, context
        self._folders = [os.path.join(context.view.folder, folder) for folder in folders]
        self._caches = _package_caches(context.view)

    def save(self, package: CondaPackage, path: str) -> SavedArchive:
        """Raises Failure."""
        for ending in ENDINGS:
            content = self._packed.get(conda_name(package, ending))
            if content and self._write(package, content.chunks(), path):
                return SavedArchive(ending)
        if repacked_name(package) in self._packed:
            self._write(package, self._packed[repacked_name(package)].chunks(), path)
            return SavedArchive(".conda", True)
        for copy in self._copies(package):
            try:
                if os.path.isdir(copy):
                    with open(path, "wb") as file:
                        repack(package, copy, file, self._context.heartbeat)
                    return SavedArchive(".conda", True)
                with SourceFolder(os.path.dirname(copy)) as folder:
                    if self._write(package, folder.chunks(os.path.basename(copy))[0], path):
                        return SavedArchive(next(ending for ending in ENDINGS if copy.endswith(ending)))
            except Mismatch:
                continue
        return self._download(package, path)

    def foresee(self, package: CondaPackage) -> None:
        """Raises what `save` would, as far as that shows without reading the package."""
        if not any(self._copies(package)):
            self._url(package)

    def _copies(self, package: CondaPackage) -> Iterator[str]:
        """Archives, then extracted packages. micromamba 2 keeps both under the parts of their URL."""
        stem, url = "-".join(package[:3]), without_marks(package.url)
        by_url = os.path.dirname(url).replace("://", "/").replace(":", "_")
        caches = [*self._folders, *filter(None, [package.cache]), *self._caches]
        folders = list(
            dict.fromkeys(os.path.normpath(f"{cache}/{inner}") for cache in caches for inner in ("", by_url))
        )
        for folder in folders:
            for copy in (f"{folder}/{stem}{ending}" for ending in ENDINGS):
                if os.path.isfile(copy):
                    yield os.path.realpath(copy) if folder in self._folders and _is_archive(copy) else copy
        for copy in (f"{folder}/{stem}" for folder in folders):
            if os.path.isfile(f"{copy}/info/paths.json") and not os.path.islink(copy):
                yield copy

    def _url(self, package: CondaPackage) -> str:
        url = without_marks(package.url)
        if not url.partition("?")[0].endswith(ENDINGS):
            raise Failure("its record has no URL")
        if self._servers.problem(url):
            raise ChannelUnreachable(f"the channel at {self._servers.problem(url)}")
        return url

    def _download(self, package: CondaPackage, path: str) -> SavedArchive:
        url, failures = self._url(package), []
        stated = next(ending for ending in ENDINGS if url.partition("?")[0].endswith(ending))
        is_guessed = not (package.sha256 or package.md5)  # conda's history names no file
        for ending in [stated, *(other for other in ENDINGS if is_guessed and other != stated)]:
            try:
                content = Download(with_ending(url, ending), os.path.dirname(path)).apply(self._context).content
                if content is None or not self._write(package, content.chunks(), path):
                    raise Failure(f"{package.url} no longer has the recorded hash")
                return SavedArchive(ending)
            except Failure as failure:
                failures.append(failure)
        raise failures[0]

    def _write(self, package: CondaPackage, chunks: Iterable[bytes], path: str) -> bool:
        digest = hashlib.new("sha256" if package.sha256 or not package.md5 else "md5")
        with open(path, "wb") as file:
            for chunk in self._context.heartbeat.checked(chunks, package.name):
                digest.update(chunk)
                file.write(chunk)
        return (package.sha256 or package.md5) in ("", digest.hexdigest())


def _is_archive(link: str) -> bool:
    """A folder that the user names may hold links to archives."""
    return os.path.realpath(link).endswith(ENDINGS)


def with_ending(url: str, ending: str) -> str:
    path, mark, query = url.partition("?")
    return next((path[: -len(old)] + ending + mark + query for old in ENDINGS if path.endswith(old)), url)


class CondaProblems:
    """A line for each package, but only one for all those of a channel that can't be reached."""

    def __init__(self) -> None:
        self._lines: List[str] = []
        self._by_server: Dict[str, List[str]] = {}

    def add(self, package: CondaPackage, failure: Failure) -> None:
        if isinstance(failure, ChannelUnreachable):
            self._by_server.setdefault(failure.message, []).append(f"{package.name} {package.version}")
        else:
            self._lines.append(f"{package.name} {package.version} {package.build} (conda): {failure.message}")

    def lines(self) -> List[str]:
        servers = [f"{why}, and no cache has an intact {first_few(names)}" for why, names in self._by_server.items()]
        return [*servers, *self._lines]


def _package_caches(view: View) -> List[str]:
    environment, tool = view.environment, find_tool(view)
    roots = [environment.get("MAMBA_ROOT_PREFIX"), *(os.path.join(view.home, root) for root in _USUAL_ROOTS)]
    roots += [os.path.dirname(os.path.dirname(os.path.realpath(tool)))] if tool else []
    named = filter(None, environment.get("CONDA_PKGS_DIRS", "").split(","))
    return [*(os.path.join(view.folder, folder) for folder in named), *(f"{root}/pkgs" for root in roots if root)]
