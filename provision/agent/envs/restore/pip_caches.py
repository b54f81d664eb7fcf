"""Finds wheels in pip's and uv's caches by their names. Whether one is the right one is for its reader to say."""

import collections
import contextlib
import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from provision.agent.apply.actions import ReadContext
from provision.agent.envs.dists import canonical
from provision.agent.envs.layout import names_in, read_text
from provision.agent.envs.model import PipPackage
from provision.agent.envs.restore.source_folder import READ_ERRORS, Mismatch, SourceFiles, SourceFolder, SourceZip
from provision.agent.view import View

_SETTINGS = {"pip": ("{config}/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf"), "uv": ("{config}/uv/uv.toml",)}


class CachedWheel(NamedTuple):
    cache: str
    path: str  # in the cache
    is_unpacked: bool
    record: str  # the name of its .dist-info

    @contextlib.contextmanager
    def opened(self) -> Iterator[SourceFiles]:
        with SourceFolder(os.path.join(self.cache, self.path) if self.is_unpacked else self.cache) as folder:
            if self.is_unpacked:
                if folder.top != os.path.join(self.cache, self.path):
                    raise Mismatch(f"a link leads out of {self.cache}")
                yield folder
                return
            try:
                file = folder.open(self.path)[0]
            except READ_ERRORS:
                raise Mismatch(f"{self.path} can't be read") from None
            with file:
                yield SourceZip(file)


class WheelCaches:
    """They are listed once, when the first package is asked for."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._wheels: Optional[Dict[Tuple[str, str], List[CachedWheel]]] = None

    def of(self, package: PipPackage) -> List[CachedWheel]:
        if self._wheels is None:
            self._wheels = collections.defaultdict(list)
            for wheel in [*self._of_uv(), *self._of_pip()]:
                self._wheels[_key(wheel.record)].append(wheel)
        return self._wheels[_key(os.path.basename(package.record))]

    def _of_uv(self) -> Iterator[CachedWheel]:
        for cache in _caches("uv", self._context.view):
            for bucket in (name for name in names_in(cache) if name.startswith("archive-v")):
                for path in (f"{bucket}/{name}" for name in names_in(f"{cache}/{bucket}")):
                    self._context.heartbeat.checkpoint(path)
                    yield from (CachedWheel(cache, path, True, name) for name in _records(names_in(f"{cache}/{path}")))

    def _of_pip(self) -> Iterator[CachedWheel]:
        """A download has no name there. Before pip 23.3 it has HTTP's headers around it, which zipfile skips."""
        for cache in _caches("pip", self._context.view):
            for folder, _, names in (
                found for top in ("wheels", "http-v2", "http") for found in os.walk(f"{cache}/{top}")
            ):
                for name in names:
                    self._context.heartbeat.checkpoint(name)
                    wheel = CachedWheel(cache, os.path.relpath(f"{folder}/{name}", cache), False, "")
                    with contextlib.suppress(Mismatch), wheel.opened() as source:
                        assert isinstance(source, SourceZip)
                        tops = {member.partition("/")[0] for member in source.zip.namelist()}
                        yield from (wheel._replace(record=record) for record in _records(list(tops)))


def _records(names: List[str]) -> List[str]:
    return [name for name in names if name.endswith(".dist-info")]


def _key(record: str) -> Tuple[str, str]:
    name, _, version = record.rpartition(".")[0].rpartition("-")
    return canonical(name), version


def _caches(tool: str, view: View) -> List[str]:
    environment = view.environment
    config = environment.get("XDG_CONFIG_HOME") or "~/.config"
    settings = "\n".join(read_text(view.expand(path.format(config=config), strict=False)) for path in _SETTINGS[tool])
    folders = [environment.get(f"{tool.upper()}_CACHE_DIR", "")]
    folders += re.findall(r"""(?m)^cache[-_]dir *[=:] *["']?([^"'\0\n]+)""", settings)
    folders += [f"{environment.get('XDG_CACHE_HOME') or '~/.cache'}/{tool}", f"~/.cache/{tool}"]
    paths = (os.path.join(view.folder, view.expand(folder.strip(), strict=False)) for folder in folders if folder)
    return list(dict.fromkeys(map(os.path.realpath, paths)))
