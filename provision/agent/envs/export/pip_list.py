"""A requirements file in which each hash is that of an archive which holds the installed files."""

import os
from typing import Dict, Iterator, List, Optional, Set
from urllib.parse import unquote, urlsplit

from provision.agent.apply.actions import StepContext
from provision.agent.envs.export.archives import PackageArchive, could_serve
from provision.agent.envs.export.omissions import NO_HASH, UNREACHABLE, Omission
from provision.agent.envs.export.sources import DEFAULT_INDEX, Offer, Source, Sources, for_a_list
from provision.agent.envs.model import ARCHIVE, INDEX, VENV, PipPackage, SnapshotArchive
from provision.agent.failure import Failure
from provision.agent.system.redact import without_marks

_MADE_WITH_VENV = ("pip", "setuptools")


class PipList:
    def __init__(
        self, archive: SnapshotArchive, find_links: List[str], files: Dict[str, Dict[str, str]], context: StepContext
    ) -> None:
        """`files` has the hashes of each package's files, by its digest, where the env is still there."""
        self._snapshot, self._files, self._context = archive.snapshot, files, context
        self._sources = Sources(archive, find_links, context)
        self._used: Set[Source] = set()
        self._lines: List[str] = []
        self.omissions: List[Omission] = []
        newest = {one.name: one for one in sorted(self._snapshot.pip, key=lambda one: one.installed_at)}
        for _, package in sorted(newest.items()):
            if package.origin in (INDEX, ARCHIVE):
                context.heartbeat.show(f"checking {package.name} {package.version}")
                self._add(package)
        for source, reason in self._sources.unreachable.items():
            context.report.warnings.append(f"{for_a_list(source.url)} could not be reached: {reason}")

    def lines(self) -> List[str]:
        used = sorted(source for source in self._used if source.url != DEFAULT_INDEX)
        return [f"--{'extra-index-url' if one.is_index else 'find-links'} {for_a_list(one.url)}" for one in used] + (
            self._lines
        )

    def _add(self, package: PipPackage) -> None:
        reason = "no index or folder has it; offer it with --find-links"
        offered = False
        for offer in self._offers(package):
            offered = True
            try:
                archive = PackageArchive(offer.file, self._sources.fetch(offer.url), self._context)
            except Failure as failure:
                reason = failure.message
                continue
            objection = self._objection(package, offer, archive)
            if objection is None:
                self._used.update([offer.source] if offer.source else [])
                self._lines.append(f"{_requirement(package, offer)} --hash=sha256:{archive.sha256}")
                return
            reason = objection
        if self._sources.unreachable and not offered:
            reason = UNREACHABLE
        if self._snapshot.kind == VENV and package.name in _MADE_WITH_VENV:
            self.omissions.append(Omission("venv", f"{package.name} {package.version}", "a new venv brings its own"))
        else:
            self.omissions.append(Omission(NO_HASH, f"{package.name} {package.version}", reason))

    def _offers(self, package: PipPackage) -> Iterator[Offer]:
        if package.origin == ARCHIVE:
            yield Offer(without_marks(package.url), unquote(os.path.basename(urlsplit(package.url).path)), None)
        sdists = []
        for offer in self._sources.offers(package):
            if not offer.file.endswith(".whl"):
                sdists.append(offer)
            elif could_serve(offer.file, self._snapshot):
                yield offer
        yield from sdists

    def _objection(self, package: PipPackage, offer: Offer, archive: PackageArchive) -> Optional[str]:
        if offer.file.endswith(".whl"):
            is_it = archive.is_wheel_of(package)
        elif package.origin == ARCHIVE and package.revision:
            is_it = archive.sha256 == package.revision
        elif package.digest in self._files:
            is_it = archive.is_source_of(self._files[package.digest])
        else:
            return f"{offer.file} is a source archive, which can only be compared with an env that has this package"
        return None if is_it else "the archives of this version that were found hold other files than those installed"


def _requirement(package: PipPackage, offer: Offer) -> str:
    if offer.source:
        return f"{package.name}=={package.version}"
    inner = f"#subdirectory={for_a_list(package.subdirectory)}" * bool(package.subdirectory)
    return f"{package.name} @ {for_a_list(offer.url)}{inner}"
