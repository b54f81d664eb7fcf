"""The snapshot file: a zip of snapshot.json and the contents that it names. It is validated when it is read."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from typing import Any, Iterable, Set

from provision.agent.envs.model import CONDA, VENV, Snapshot, SnapshotArchive, all_files
from provision.agent.failure import Failure
from provision.agent.system.typed_json import Malformed, from_json, to_json

FORMAT = 1
MAX_BYTES = 180 * 1024 * 1024  # of the file; in base64 it must fit one frame

_MAGIC = "provision env snapshot"
_MANIFEST = "snapshot.json"
_MAX_UNPACKED_BYTES = 512 * 1024 * 1024
_WORD = r"\w[\w.+!-]*"
_COMMIT = r"[0-9a-f]{40}|[0-9a-f]{64}"


def pack(archive: SnapshotArchive) -> bytes:
    manifest = {"type": _MAGIC, "format": FORMAT, **to_json(archive.snapshot)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(_MANIFEST, json.dumps(manifest))
        for digest in sorted(_wanted(archive.snapshot)):
            file.writestr(f"content/{digest}", archive.contents[digest])
    return buffer.getvalue()


def unpack(data: bytes, name: str) -> SnapshotArchive:
    """Raises Failure, with `name` in the message, unless it is a complete snapshot in a known format."""
    foreign = Failure(f"{name} is not a snapshot; make one with `provision env snapshot PREFIX -o FILE`")
    if not data.startswith(b"PK") or not _MANIFEST.encode().startswith(data[30 : 30 + len(_MANIFEST)]):
        raise foreign
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as file:
            if sum(member.file_size for member in file.infolist()) > _MAX_UNPACKED_BYTES:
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
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError, OverflowError):
        raise Failure(f"{name} is truncated or damaged; copy it again, or take a new snapshot") from None
    return SnapshotArchive(snapshot, contents)


def _member(file: zipfile.ZipFile, name: str) -> bytes:
    member = file.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(name)
    with file.open(member) as stream:
        return stream.read(member.file_size + 1)  # a bounded read, as the stated size may be false


def _require_known(version: Any, name: str) -> None:
    if type(version) is not int or version < 1:
        raise Malformed("it has no format number")
    if version > FORMAT:
        raise Failure(f"{name} has snapshot format {version}, and this version reads {FORMAT}; upgrade provision")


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
    _match("variable", r"\w+=[^\0]*", [f"{name}={value}" for name, value in snapshot.variables.items()])
    _match("interpreter", r"[\w.+]*\n[^\0]*", [f"{snapshot.python.version}\n{snapshot.python.path}"])
    for conda in snapshot.conda:
        _match("package", _WORD, [conda.name, conda.version, conda.build])
        _match("hash", r"[0-9a-f]*", [conda.sha256, conda.md5])
        _match("place", r"[^\0]*", [conda.url, conda.cache])
    for package in snapshot.pip:
        _match("package", _WORD, [package.name, package.version])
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
