"""The snapshot file: a zip of snapshot.json and the contents that it names. It is validated when it is read."""

import functools
import hashlib
import io
import json
import os
import re
import tempfile
import weakref
import zipfile
import zlib
from typing import IO, Any, Iterable, Iterator, List, Set, Tuple

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.envs.model import CONDA, VENV, Snapshot, SnapshotArchive, all_files
from provision.agent.failure import Failure
from provision.agent.sources import Source
from provision.agent.system.typed_json import Malformed, from_json, to_json

FORMAT, FORMAT_WITH_PACKAGES = 1, 2
MAX_BYTES = 180 * 1024 * 1024  # of a file without packages; in base64 it must fit one frame

_MAGIC = "provision env snapshot"
_MANIFEST = "snapshot.json"
_PACKAGES = "packages/"
# Readers of format 1 read only MAX_BYTES, and would call a larger zip damaged. With this line, they refuse it at once.
_LARGE_START = b"provision env snapshot with packages\n"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError, OverflowError)
_MAX_UNPACKED_BYTES = 512 * 1024 * 1024
_WORD = r"\w[\w.+!-]*"
_COMMIT = r"[0-9a-f]{40}|[0-9a-f]{64}"


def pack(archive: SnapshotArchive) -> bytes:
    """Without its packages."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        _write_snapshot(file, archive, FORMAT)
    return buffer.getvalue()


def _write_snapshot(file: zipfile.ZipFile, archive: SnapshotArchive, version: int) -> None:
    file.writestr(_MANIFEST, json.dumps({"type": _MAGIC, "format": version, **to_json(archive.snapshot)}))
    for digest in sorted(_wanted(archive.snapshot)):
        file.writestr(f"content/{digest}", archive.contents[digest])


class _Pipe(io.RawIOBase):
    """Holds what zipfile has written until it is taken."""

    def __init__(self) -> None:
        self._held: List[bytes] = []

    def write(self, data: Any) -> int:
        self._held.append(bytes(data))
        return len(data)

    def take(self) -> List[bytes]:
        held, self._held = self._held, []
        return held


def stream_with_packages(
    archive: SnapshotArchive, members: Iterable[Tuple[str, str, bool]], scratch: str
) -> Iterator[bytes]:
    """Each of `members` is a name, the file that has its bytes for now, and whether to compress them."""
    chunks = _zipped(archive, members)
    with tempfile.TemporaryFile(dir=scratch) as start:
        for chunk in chunks:
            start.write(chunk)
            if start.tell() > MAX_BYTES:
                yield _LARGE_START
                break
        start.seek(0)
        yield from iter(lambda: start.read(CHUNK_BYTES), b"")
    yield from chunks


def _zipped(archive: SnapshotArchive, members: Iterable[Tuple[str, str, bool]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as file:
        _write_snapshot(file, archive, FORMAT_WITH_PACKAGES)
        for name, path, compress in members:
            member = zipfile.ZipInfo(_PACKAGES + name)
            member.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            with open(path, "rb") as source, file.open(member, "w", force_zip64=True) as stream:
                for chunk in iter(functools.partial(source.read, CHUNK_BYTES), b""):
                    stream.write(chunk)
                    yield from pipe.take()
    yield from pipe.take()


def is_snapshot(start: bytes) -> bool:
    """From the first 64 bytes of a file."""
    is_zip = start.startswith(b"PK") and _MANIFEST.encode().startswith(start[30 : 30 + len(_MANIFEST)])
    return is_zip or start.startswith(_LARGE_START)


def unpack(data: bytes, name: str) -> SnapshotArchive:
    return open_archive(io.BytesIO(data), name)


def open_file(path: str) -> SnapshotArchive:
    """Raises OSError too."""
    return open_archive(open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb"), path)


def open_sent(source: Source) -> SnapshotArchive:
    """The value of a FILES field. The file stays on the controller, and can be read until the module ends."""
    content = source.items[0].content if source.items else None
    return open_archive(source.supply.open(content or Content.of(b"")), source.path)


def open_archive(stream: IO[bytes], name: str) -> SnapshotArchive:
    """Raises Failure, with `name` in the message, unless it is a complete snapshot in a known format.

    Packages are read only when they are used, so `stream` is closed when nothing refers to them any more.
    """
    foreign = Failure(f"{name} is not a snapshot; make one with `provision env snapshot PREFIX -o FILE`")
    try:
        try:
            if not is_snapshot(stream.read(64)):
                raise foreign
            file = zipfile.ZipFile(stream)
        except BaseException:
            stream.close()
            raise
        weakref.finalize(file, stream.close)
        if (
            sum(one.file_size for one in file.infolist() if not one.filename.startswith(_PACKAGES))
            > _MAX_UNPACKED_BYTES
        ):
            raise Malformed(f"it unpacks to over {_MAX_UNPACKED_BYTES >> 20} MB")
        manifest = json.loads(_member(file, _MANIFEST).decode("utf-8"))
        if not isinstance(manifest, dict) or manifest.get("type") != _MAGIC:
            raise foreign
        _require_known(manifest.get("format"), name)
        snapshot = snapshot_from(manifest)
        contents = {digest: _member(file, f"content/{digest}") for digest in _wanted(snapshot)}
        if any(hashlib.sha256(content).hexdigest() != digest for digest, content in contents.items()):
            raise Malformed("a file in it doesn't match its hash")
    except Malformed as error:
        raise Failure(f"{name} is not a valid snapshot: {error}; take a new one") from None
    except _DAMAGE:
        raise _damaged(name) from None
    packages = {
        one.filename[len(_PACKAGES) :]: Content(one.file_size, functools.partial(_chunks, file, one.filename, name))
        for one in file.infolist()
        if one.filename.startswith(_PACKAGES)
    }
    return SnapshotArchive(snapshot, contents, packages)


def _damaged(name: str) -> Failure:
    return Failure(f"{name} is truncated or damaged; copy it again, or take a new snapshot")


def _chunks(file: zipfile.ZipFile, member: str, name: str) -> Iterator[bytes]:
    try:
        with _opened(file, member) as stream:
            yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
    except _DAMAGE:
        raise _damaged(name) from None


def _opened(file: zipfile.ZipFile, name: str) -> IO[bytes]:
    if file.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(name)
    return file.open(name)


def _member(file: zipfile.ZipFile, name: str) -> bytes:
    with _opened(file, name) as stream:
        return stream.read(file.getinfo(name).file_size + 1)  # a bounded read, as the stated size may be false


def _require_known(version: Any, name: str) -> None:
    if type(version) is not int or version < 1:
        raise Malformed("it has no format number")
    if version > FORMAT_WITH_PACKAGES:
        known = f"this version reads {FORMAT_WITH_PACKAGES}"
        raise Failure(f"{name} has snapshot format {version}, and {known}; upgrade provision")


def _wanted(snapshot: Snapshot) -> Set[str]:
    bundles = {clone.bundle for clone in snapshot.clones if clone.bundle}
    return bundles | {file.sha256 for file in all_files(snapshot) if file.kept}


def fingerprint(snapshot: Snapshot) -> str:
    """The same for two snapshots of an env that did not change, whenever and by whom they were taken."""
    clones = [clone._replace(bundle="", recent=[], moved_by="", moved_at=0) for clone in snapshot.clones]
    conda = [package._replace(installed_by="", installed_at=0) for package in snapshot.conda]
    pip = [package._replace(installed_by="", installed_at=0) for package in snapshot.pip]
    steady = snapshot._replace(time=0, host="", user="", check=None, clones=clones, conda=conda, pip=pip)
    return hashlib.sha256(json.dumps(to_json(steady), sort_keys=True).encode()).hexdigest()


def snapshot_from(manifest: Any) -> Snapshot:
    """Raises Malformed for any value that could lead out of a prefix, or be taken for a program's option."""
    snapshot = from_json(Snapshot, manifest)
    _match("kind", f"{CONDA}|{VENV}", [snapshot.kind])
    times = [snapshot.time, *(file.mtime for file in all_files(snapshot)), *(one.moved_at for one in snapshot.clones)]
    times += [*(one.installed_at for one in snapshot.conda), *(one.installed_at for one in snapshot.pip)]
    times += [one.installed_at for folder in snapshot.sys_path or [] for one in folder.packages]
    _match("time", r"\d{1,11}", map(str, times))
    _match("folder", r"/[^\0]+", [snapshot.prefix, *snapshot.places, *(clone.path for clone in snapshot.clones)])
    _match("link", r"[^\0]*", [*snapshot.links.values(), *(file.target for file in all_files(snapshot))])
    _match("variable", r"\w+", snapshot.variables)
    _match("variable", r"[^\0]*", snapshot.variables.values())
    _match("interpreter", r"[\w.+]*\n[^\0]*", [f"{snapshot.python.version}\n{snapshot.python.path}"])
    for conda in snapshot.conda:
        _match("package", _WORD, [conda.name, conda.version, conda.build])
        _match("hash", r"[0-9a-f]*", [conda.sha256, conda.md5])
        _match("place", r"[^\0]*", [conda.url, conda.cache])
    for package in snapshot.pip:
        _match("package", _WORD, [package.name, package.version])
        _match("hash", r"[0-9a-f]*", [package.digest, package.metadata_digest, package.data_digest])
        _match("revision", r"(\w[\w.-]*)?", [package.revision])
        _match("URL", r"([^-\0][^\0]*)?", [package.url])
        _inside([package.record, package.subdirectory or "x"])
    for clone in snapshot.clones:
        _match("commit", _COMMIT, [*clone.bases, *filter(None, [clone.commit]), *(one.commit for one in clone.recent)])
        _match("remote or branch", r"([^-\0][^\0]*)?", [clone.remote, clone.branch])
        _inside([clone.name])
    _inside([*snapshot.links, *filter(None, snapshot.places.values()), *(file.path for file in all_files(snapshot))])
    return snapshot


def _match(what: str, pattern: str, values: Iterable[str]) -> None:
    compiled = re.compile(pattern, re.ASCII)
    for value in values:
        if not compiled.fullmatch(value):
            raise Malformed(f"{value[:200]!r} is not a valid {what}")


def _inside(paths: Iterable[str]) -> None:
    for path in paths:
        if "\0" in path or not {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/")):
            raise Malformed(f"the path {path[:200]!r} leads out of the folders being restored")
