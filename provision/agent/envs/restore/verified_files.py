"""Reads a pip package from an env or a wheel, and checks its RECORD against the snapshot and each byte against that."""

import hashlib
import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Set

from provision.agent.envs.dists import hashes_in
from provision.agent.envs.layout import minor_of
from provision.agent.envs.model import EDITED, MISSING, PipPackage, Snapshot
from provision.agent.envs.packages import is_bytecode
from provision.agent.envs.record_digests import is_installers_own, record_digests
from provision.agent.envs.restore.scripts import relocated
from provision.agent.envs.restore.source_folder import Mismatch, SourceFiles
from provision.agent.filesystem import LINK
from provision.agent.system.heartbeat import Heartbeat

_NOT_FOR_PACKAGES = re.compile(r"(conda-meta|\.provision-\w+)(/|$)|pyvenv\.cfg$|bin/(python|pypy)[\d.]*t?$|\.\.?$")
_OTHER_FILES = "it has other files than the snapshot's"


class VerifiedFile(NamedTuple):
    path: str  # in the source
    chunks: Iterator[bytes]  # raises Mismatch at its end, if the bytes were wrong
    is_executable: bool


class Damage:
    """What the restore does to packaged files afterwards. A source needn't have those files intact."""

    def __init__(self, snapshot: Snapshot) -> None:
        edited = [file for file in snapshot.files if file.state == EDITED]
        self._replaced = {file.path for file in edited if file.kept or file.kind == LINK}
        self._replaced.update(file.path for file in snapshot.files if file.state == MISSING)
        self.too_large = {file.path: file.sha256 for file in edited if file.sha256 and not file.kept}

    def covers(self, path: str) -> bool:
        while path and path not in self._replaced:
            path = path.rpartition("/")[0]
        return bool(path)


class PackageReader:
    """Raises Mismatch unless `source` lists the package's files."""

    def __init__(self, package: PipPackage, source: SourceFiles, record: str, heartbeat: Heartbeat) -> None:
        self.package, self._source, self._heartbeat = package, source, heartbeat
        self.record = f"{record}/RECORD"
        self.record_text = source.read(self.record)
        self.hashes: Dict[str, str] = {}  # by the path in the source
        self._installed: Dict[str, str] = {}  # the path in the prefix, where that is another

    def files(self, damage: Optional[Damage]) -> Iterator[VerifiedFile]:
        for path in sorted(self.hashes):
            self._heartbeat.checkpoint(path)
            installed = self._installed.get(path, path)
            if not (damage and damage.covers(installed) and not self._is_intact(path)):
                chunks, is_executable = self._source.chunks(path)
                edited = damage.too_large.get(installed, "") if damage else ""
                yield VerifiedFile(path, self._checked(path, chunks, edited), is_executable)

    def _is_intact(self, path: str) -> bool:
        try:
            for _ in self._checked(path, self._source.chunks(path)[0]):
                pass
        except Mismatch:
            return False
        return True

    def _checked(self, path: str, chunks: Iterator[bytes], edited: str = "") -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in self._heartbeat.checked(chunks, path):
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() not in (self.hashes[path], edited) and not self.accepts(path, digest.hexdigest()):
            raise Mismatch(f"{path} doesn't match its hash")

    def accepts(self, path: str, sha256: str) -> bool:
        """Whether these bytes will do, though RECORD names others."""
        return False


class WheelReader(PackageReader):
    """A wheel, zipped or not."""

    def __init__(self, package: PipPackage, source: SourceFiles, heartbeat: Heartbeat, record: str) -> None:
        super().__init__(package, source, record, heartbeat)
        site = os.path.dirname(package.record)
        listed = hashes_in(os.fsdecode(self.record_text), "/", f"wheel/{record}")
        for path, sha in ((path[len("wheel/") :], sha) for path, sha in listed.items() if path.startswith("wheel/")):
            if not is_bytecode(path) and not is_installers_own(path, record):
                self.hashes[path] = sha
                inner = re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", path)
                outside = re.match(r"[^/]+\.data/(scripts|data|headers)/", inner)
                lead = "bin/" * (outside.group(1) == "scripts") if outside else f"{site}/"
                self._installed[path] = lead + inner[outside.end() if outside else 0 :]
        found = record_digests(package.record, {self._installed[path]: sha for path, sha in self.hashes.items()})
        if found.importable != package.digest or package.metadata_digest not in ("", found.metadata):
            raise Mismatch(_OTHER_FILES)
        tags = re.findall(rb"(?m)^Tag: *([\w.]+)-([\w.]+)-([\w.]+)", source.read(f"{record}/WHEEL"))
        if not tags:
            raise Mismatch("it is no wheel")
        tag = b"-".join(b".".join(sorted(set(part))) for part in zip(*tags)).decode()
        self.name = f"{package.name.replace('-', '_')}-{package.version}-{tag}.whl"


class InstalledReader(PackageReader):
    """A package as an installer left it in a prefix."""

    def __init__(self, package: PipPackage, source: SourceFiles, heartbeat: Heartbeat, snapshot: Snapshot) -> None:
        super().__init__(package, source, package.record, heartbeat)
        self._snapshot = snapshot
        self._others: Optional[Dict[str, Set[str]]] = None
        self.hashes = self._listed(package, self.record_text)

    def _listed(self, package: PipPackage, text: bytes) -> Dict[str, str]:
        hashes = {
            path: sha
            for path, sha in hashes_in(os.fsdecode(text), self._snapshot.prefix, package.record).items()
            if not is_bytecode(path) and not is_installers_own(path, package.record)
            if sha or not path.endswith(".pyc")
        }
        found = record_digests(package.record, hashes)
        is_same = found.importable == package.digest and package.metadata_digest in ("", found.metadata)
        if not is_same or any(_NOT_FOR_PACKAGES.match(path) or "\0" in path for path in hashes):
            raise Mismatch(_OTHER_FILES)
        if package.data_digest not in ("", found.data) and package.data_digest not in self._moved(package, hashes):
            raise Mismatch("it has other scripts or data files than the snapshot's")
        return hashes

    def _moved(self, package: PipPackage, hashes: Dict[str, str]) -> List[str]:
        """The digests that its data could have had in the snapshot's prefix, where scripts have another first line."""
        names = ["python", "python3", f"python{minor_of(self._snapshot.python.version)}"]
        moved = [dict(hashes) for _ in names]
        for path in (path for path in hashes if path.startswith("bin/")):
            chunks = self._source.chunks(path)[0]
            start = next(chunks, b"")
            digests = [hashlib.sha256(relocated(start, self._snapshot.prefix, name)) for name in names]
            digests.append(hashlib.sha256(start))
            for chunk in self._heartbeat.checked(chunks, path):
                for digest in digests:
                    digest.update(chunk)
            if digests[-1].hexdigest() != hashes[path]:
                return []
            for listed, digest in zip(moved, digests):
                listed[path] = digest.hexdigest()
        return [record_digests(package.record, listed).data for listed in moved]

    def accepts(self, path: str, sha256: str) -> bool:
        """Packages overwrite each other's files, as the builds of OpenCV do."""
        if self._others is None:
            self._others = {}
            for other in self._snapshot.pip:
                try:
                    listed = self._listed(other, self._source.read(f"{other.record}/RECORD")) if other.digest else {}
                except Mismatch:
                    continue
                for shared in listed.keys() & self.hashes.keys():
                    self._others.setdefault(shared, set()).add(listed[shared])
        return sha256 in self._others.get(path, ())
