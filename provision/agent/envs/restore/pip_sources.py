"""The places that may hold a pip package without an index: the snapshot file, live envs, and caches."""

import contextlib
import os
import tempfile
import zipfile
from typing import IO, Callable, ContextManager, Iterator, List, Optional, Sequence

from provision.agent.apply.actions import ReadContext
from provision.agent.content import Content
from provision.agent.envs.model import PipPackage, SnapshotArchive
from provision.agent.envs.packed_names import installed_name, wheel_name
from provision.agent.envs.restore.pip_caches import CachedWheel, WheelCaches
from provision.agent.envs.restore.source_folder import Mismatch, SourceFolder, SourceZip
from provision.agent.envs.restore.verified_files import Damage, InstalledReader, PackageReader, WheelReader

_UNPACKING_SECONDS = 60
_EDITED = b"edited"  # the comment of a member that a pristine restore can't use


class _PackedReader(InstalledReader):
    def accepts(self, path: str, sha256: str) -> bool:
        """It is part of the snapshot: it was checked when it was packed, and the zip's checksums have held since."""
        return isinstance(self._source, SourceZip) and self._source.zip.getinfo(path).comment != _EDITED


class _JustAuditedReader(InstalledReader):
    def accepts(self, path: str, sha256: str) -> bool:
        """Some wheels, as Debian's pip, ship a wrong hash. Like the audit, this goes by the time of the file."""
        try:
            recorded, written = (os.lstat(f"{self._snapshot.prefix}/{one}").st_mtime for one in (self.record, path))
        except OSError:
            return False
        is_as_unpacked = self.package.installer == "pip" and 0 < recorded - written < _UNPACKING_SECONDS
        return is_as_unpacked or super().accepts(path, sha256)


class PipSources:
    def __init__(
        self, archive: SnapshotArchive, envs: Sequence[str], scratch: str, context: ReadContext, is_fresh: bool = False
    ) -> None:
        """`is_fresh` if the snapshot has just been taken of its prefix."""
        self._archive, self._scratch, self._context, self._is_fresh = archive, scratch, context, is_fresh
        self._envs = list(dict.fromkeys([archive.snapshot.prefix, *envs]))
        self._caches = WheelCaches(context)

    def take(self, package: PipPackage, copy: Callable[[PackageReader], None]) -> str:
        """Calls `copy` for one source after another, until it raises no Mismatch. Else returns the first reason."""
        reasons: List[str] = []
        for source in self._sources(package) if package.digest else ():
            try:
                with source as reader:
                    copy(reader)
                return ""
            except Mismatch as mismatch:
                reasons.append(str(mismatch))
        return reasons[0] if reasons else "the snapshot has no hash of its files"

    def _sources(self, package: PipPackage) -> Iterator[ContextManager[PackageReader]]:
        for name in (installed_name(package), wheel_name(package)):
            if name in self._archive.packages:
                yield self._packed(package, self._archive.packages[name], name == wheel_name(package))
        yield from (self._live(package, prefix) for prefix in self._envs)
        yield from (self._cached(package, wheel) for wheel in self._caches.of(package))

    @contextlib.contextmanager
    def _packed(self, package: PipPackage, content: Content, is_wheel: bool) -> Iterator[PackageReader]:
        heartbeat = self._context.heartbeat
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            file.writelines(heartbeat.checked(content.chunks(), package.name))
            if is_wheel:
                yield WheelReader(package, SourceZip(file), heartbeat, os.path.basename(package.record))
            else:
                yield _PackedReader(package, SourceZip(file), heartbeat, self._archive.snapshot)

    @contextlib.contextmanager
    def _live(self, package: PipPackage, prefix: str) -> Iterator[PackageReader]:
        with SourceFolder(prefix) as folder:
            reader = _JustAuditedReader if self._is_fresh else InstalledReader
            yield reader(package, folder, self._context.heartbeat, self._archive.snapshot)

    @contextlib.contextmanager
    def _cached(self, package: PipPackage, wheel: CachedWheel) -> Iterator[PackageReader]:
        with wheel.opened() as source:
            yield WheelReader(package, source, self._context.heartbeat, wheel.record)


def write_zip(reader: PackageReader, damage: Optional[Damage], file: IO[bytes], compression: int) -> None:
    """The verified files and their RECORD. For a WheelReader, that is a wheel."""
    with zipfile.ZipFile(file, "w", compression) as archive:
        for path, chunks, is_executable in reader.files(damage):
            member = zipfile.ZipInfo(path)
            member.compress_type, member.external_attr = compression, (0o100755 if is_executable else 0o100644) << 16
            member.comment = _EDITED if damage and path in damage.too_large else b""
            with archive.open(member, "w", force_zip64=True) as stream:
                stream.writelines(chunks)
        archive.writestr(zipfile.ZipInfo(reader.record), reader.record_text)
