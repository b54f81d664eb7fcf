"""Where pip would look for an env's packages, and the archives that those places offer."""

import configparser
import os
import re
from html.parser import HTMLParser
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.dists import canonical, path_of_url
from provision.agent.envs.layout import names_in, read_text
from provision.agent.envs.model import PipPackage, SnapshotArchive
from provision.agent.envs.versions import is_version, satisfies
from provision.agent.failure import Failure
from provision.agent.system.redact import redact_url, without_marks
from provision.agent.tools.http.download import Download
from provision.agent.tools.http.request import RequestOptions

DEFAULT_INDEX = "https://pypi.org/simple"
_ARCHIVE = re.compile(r"([^-]+)-([^-]+)-.*\.whl|(.+)-([^-]+?)\.(?:tar\.gz|tgz|tar\.bz2|zip)")


class Source(NamedTuple):
    url: str
    is_index: bool


class Offer(NamedTuple):
    url: str
    file: str
    source: Optional[Source]  # None for a package's own URL


def _as_url(place: str, folder: str) -> str:
    return place if "://" in place else "file://" + quote(os.fsencode(os.path.join(folder, place)))


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: List[str] = []

    def handle_starttag(self, tag: str, attrs: List[Tuple[str, Optional[str]]]) -> None:
        self.found += [value for name, value in attrs if tag == "a" and name == "href" and value]


class Sources:
    """It reads the places itself, so it runs neither the env's Python nor a package's setup.py."""

    def __init__(self, archive: SnapshotArchive, find_links: List[str], context: StepContext) -> None:
        self._context, view = context, context.view
        account, env = self._account_settings(), _env_settings(archive)
        settings = {**env, **account}
        links = [word for one in (account, env) for word in one.get("find-links", "").split()]
        indexes = [settings.get("index-url") or DEFAULT_INDEX, env.get("index-url", "")]
        indexes += [word for one in (account, env) for word in one.get("extra-index-url", "").split()]
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            indexes = []
        places = [Source(_as_url(view.expand(one, strict=False), view.folder), False) for one in [*find_links, *links]]
        places += [Source(_as_url(one, view.folder).rstrip("/"), True) for one in indexes if one]
        self._sources = sorted(set(places), key=places.index)
        self._options = RequestOptions(ca_path=account.get("cert"), headers={"Accept": "text/html"})
        self._listings: Dict[Source, List[str]] = {}
        self.unreachable: Dict[Source, str] = {}

    def _account_settings(self) -> Dict[str, str]:
        view = self._context.view
        own = view.environment.get("PIP_CONFIG_FILE", "")
        folders = [*view.environment.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
        files = [*(f"{folder}/pip/pip.conf" for folder in folders), "/etc/pip.conf", f"{view.home}/.pip/pip.conf"]
        files += [f"{view.environment.get('XDG_CONFIG_HOME') or view.home + '/.config'}/pip/pip.conf", own]
        return _settings([] if own == os.devnull else list(map(read_text, files)), view.environment)

    def offers(self, package: PipPackage) -> Iterator[Offer]:
        """An index is asked only if no folder had the package."""
        for source in self._sources:
            for url in self._links(source, package.name):
                file = unquote(os.path.basename(urlsplit(url).path))
                match = _ARCHIVE.fullmatch(file)
                name, version = filter(None, match.groups()) if match else ("", "")
                if canonical(name) == package.name and _is_same_version(version, package.version):
                    yield Offer(url.partition("#")[0], file, source)

    def _links(self, source: Source, name: str) -> List[str]:
        if source in self.unreachable:
            return []
        try:
            if source.is_index:
                return self._page(f"{source.url}/{name}/", True)
            if source not in self._listings:
                self._listings[source] = self._page(source.url, False)
            return self._listings[source]
        except Failure as failure:
            if not source.is_index or failure.fields.get("status_code") not in (403, 404):
                self.unreachable[source] = failure.fields.get("response") or failure.message
            return []

    def _page(self, url: str, is_index: bool) -> List[str]:
        if url.startswith("file:"):
            folder = path_of_url(url)
            if is_index and os.path.isfile(os.path.join(folder, "index.html")):
                url += "index.html"
            elif not os.path.isfile(folder):
                return [_as_url(name, folder) for name in names_in(folder)]
        links = _Links()
        links.feed(self.fetch(url).read().decode("utf-8", "replace"))
        return [urljoin(url, link) for link in links.found]

    def fetch(self, url: str) -> Content:
        content = Download(url, None, self._options).apply(self._context).content
        assert content is not None
        return content


def _is_same_version(one: str, other: str) -> bool:
    return one == other or (is_version(one) and satisfies(one, f"=={other}") and satisfies(other, f"=={one}"))


def _env_settings(archive: SnapshotArchive) -> Dict[str, str]:
    files = [archive.contents[file.sha256] for file in archive.snapshot.files if file.path == "pip.conf" and file.kept]
    settings = _settings(list(map(os.fsdecode, files)), archive.snapshot.variables)
    return {name: " ".join(map(without_marks, value.split())) for name, value in settings.items()}


def _settings(files: List[str], variables: Dict[str, str]) -> Dict[str, str]:
    pairs: List[Tuple[str, str]] = []
    for text in files:
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(text)
        except configparser.Error:
            continue
        pairs += [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[len("PIP_") :], value) for name, value in variables.items() if name.startswith("PIP_") and value]
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def for_a_list(url: str) -> str:
    """With no credential, and nothing that conda or pip would take for a variable, a comment or another line."""
    return quote(os.fsencode(without_marks(redact_url(url))), safe="%/:=&?~+!,@[]")
