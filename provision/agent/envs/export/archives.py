"""Whether an archive is the one that a package was installed from. A dist-info doesn't say."""

import hashlib
import os
import re
import tarfile
import zipfile
import zlib
from typing import IO, Any, Dict, Iterator, Tuple

from provision.agent.apply.actions import ReadContext
from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.envs.layout import minor_of
from provision.agent.envs.model import PipPackage, Snapshot
from provision.agent.envs.packages import is_bytecode
from provision.agent.envs.record_digests import record_digests
from provision.agent.failure import Failure
from provision.agent.system.spool import Spool

_DATA = re.compile(r"[^/]+\.data/(\w+)/(.+)")
_EMPTY = hashlib.sha256().hexdigest()


def could_serve(wheel: str, snapshot: Snapshot) -> bool:
    """By its tags, which saves downloading the wheels of other platforms."""
    pythons, abi, platforms = ["", "", *wheel[: -len(".whl")].split("-")][-3:]
    system, _, machine = snapshot.platform.partition("-")
    minor = minor_of(snapshot.python.version).replace(".", "")
    is_for_python = not minor or abi in ("none", "abi3") or minor in pythons
    names = {"darwin": ("macosx",), "linux": ("linux", "manylinux")}.get(system, ("",))
    is_for_machine = platforms.startswith(names) and (machine in platforms or "universal" in platforms)
    return is_for_python and pythons != "py2" and (platforms == "any" or is_for_machine)


class PackageArchive:
    def __init__(self, name: str, content: Content, context: ReadContext) -> None:
        self._heartbeat = context.heartbeat
        spool, digest = Spool(context.spool_folders(None)), hashlib.sha256()
        for chunk in context.heartbeat.checked(content.chunks(), name):
            spool.add(chunk)
            digest.update(chunk)
        self.sha256 = digest.hexdigest()
        with spool.file as file:
            file.seek(0)
            try:
                self._hashes = dict(self._members(name, file))
            except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError):
                raise Failure(f"{name} is damaged") from None

    def _members(self, name: str, file: IO[bytes]) -> Iterator[Tuple[str, str]]:
        if name.endswith((".whl", ".zip")):
            with zipfile.ZipFile(file) as archive:
                for member in (member for member in archive.infolist() if not member.filename.endswith("/")):
                    yield member.filename, self._hash(archive.open(member))
        else:
            with tarfile.open(fileobj=file, mode="r|*") as tar:
                yield from ((one.name, self._hash(tar.extractfile(one))) for one in tar if one.isfile())

    def _hash(self, stream: Any) -> str:
        digest = hashlib.sha256()
        for chunk in self._heartbeat.checked(iter(lambda: stream.read(CHUNK_BYTES), b""), "checking an archive"):
            digest.update(chunk)
        return digest.hexdigest()

    def is_wheel_of(self, package: PipPackage) -> bool:
        """By the content of every importable file."""
        site, placed = os.path.dirname(package.record), {}
        for name, digest in self._hashes.items():
            data = _DATA.fullmatch(name)
            if data is None or data.group(1) in ("purelib", "platlib"):
                placed[os.path.normpath(f"{site}/{data.group(2) if data else name}")] = digest
            elif data.group(1) == "data":
                placed[data.group(2)] = digest
        importable = {path: digest for path, digest in placed.items() if not is_bytecode(path)}
        return record_digests(package.record, importable)[0] == package.digest

    def is_source_of(self, installed: Dict[str, str]) -> bool:
        """`installed` has the hashes of a package's files. A build may generate a module, but changes few."""
        held = set(self._hashes.values())
        modules = {path: digest for path, digest in installed.items() if path.endswith(".py") and digest != _EMPTY}
        names = {"/".join(name.split("/")[-2:]) for name in self._hashes} | {
            name.partition("/")[2] for name in self._hashes
        }
        absent = [path.partition("/site-packages/")[2] for path, digest in modules.items() if digest not in held]
        changed = [path for path in absent if "/".join(path.split("/")[-2:]) in names and "version" not in path]
        return bool(modules) and len(absent) * 2 <= len(modules) and not changed
