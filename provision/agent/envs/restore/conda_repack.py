"""Makes an archive of a package that a cache holds only extracted, and checks each byte on its way in."""

import hashlib
import io
import json
import os
import struct
import tarfile
import zipfile
from typing import IO, Any, Dict, Iterator, List, Tuple

from provision.agent.envs.layout import names_in
from provision.agent.envs.model import CondaPackage
from provision.agent.envs.record_digests import conda_digest
from provision.agent.envs.restore.source_folder import READ_ERRORS, Mismatch, SourceFolder
from provision.agent.system.heartbeat import Heartbeat

_INFO = ("index.json", "link.json", "files", "has_prefix", "no_link", "about.json")
_ZSTD_START, _ZSTD_BLOCK_BYTES = b"\x28\xb5\x2f\xfd\x00\x38", 128 * 1024


def listed_paths(package: CondaPackage, folder: SourceFolder) -> Tuple[bytes, List[Dict[str, Any]]]:
    """Its paths.json, as it is and parsed. Raises Mismatch unless it was extracted from the snapshot's archive."""
    listing = folder.read("info/paths.json")
    try:
        record, paths = json.loads(folder.read("info/repodata_record.json")), json.loads(listing)["paths"]
        stated = [(record[name], getattr(package, name)) for name in ("sha256", "md5") if record.get(name)]
        matches = [found == wanted for found, wanted in stated if wanted]
        is_known = bool(matches or package.digest or not (package.sha256 or package.md5))
        is_inside = all({"", ".", ".."}.isdisjoint(entry["_path"].split("/")) for entry in paths)
        if is_known and is_inside and all(matches) and package.digest in ("", conda_digest(paths)):
            return listing, sorted(paths, key=lambda entry: entry["_path"])
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise Mismatch("it is another package than the snapshot's")


def repack(package: CondaPackage, extracted: str, file: IO[bytes], heartbeat: Heartbeat) -> None:
    """Writes a .conda archive. Raises Mismatch."""
    stem = "-".join(package[:3])
    with SourceFolder(extracted) as folder, zipfile.ZipFile(file, "w") as archive:
        listing, paths = listed_paths(package, folder)
        info = {name: folder.read(f"info/{name}") for name in _INFO if name in names_in(f"{extracted}/info")}
        archive.writestr("metadata.json", json.dumps({"conda_pkg_format_version": 2}))
        parts = {"info": _info_tar({**info, "paths.json": listing}), "pkg": _files_tar(folder, paths)}
        for part, chunks in parts.items():
            with archive.open(f"{part}-{stem}.tar.zst", "w", force_zip64=True) as stream:
                stream.writelines(_as_zstd(heartbeat.checked(chunks, stem)))


def _info_tar(files: Dict[str, bytes]) -> Iterator[bytes]:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(f"info/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    yield buffer.getvalue()


def _files_tar(folder: SourceFolder, paths: List[Dict[str, Any]]) -> Iterator[bytes]:
    links = {entry["_path"] for entry in paths if entry.get("path_type") == "softlink"}
    for entry in paths:
        member = tarfile.TarInfo(entry["_path"])
        names = member.name.split("/")
        if any("/".join(names[:depth]) in links for depth in range(len(names))):
            raise Mismatch(f"{member.name} lies behind a link")
        if member.name in links:
            member.type, member.linkname = tarfile.SYMTYPE, folder.readlink(member.name)
        elif entry.get("path_type") == "directory":
            member.type, member.mode = tarfile.DIRTYPE, 0o755
        else:
            yield from _file(folder, member, entry)
            continue
        yield member.tobuf(tarfile.PAX_FORMAT)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _file(folder: SourceFolder, member: tarfile.TarInfo, entry: Dict[str, Any]) -> Iterator[bytes]:
    try:
        found = os.lstat(os.path.join(folder.top, member.name))
    except READ_ERRORS:
        raise Mismatch(f"{member.name} is missing") from None
    chunks, is_executable = folder.chunks(member.name)
    member.size, member.mode = found.st_size, 0o755 if is_executable else 0o644
    member.mtime = int(found.st_mtime)  # packaged bytecode names it
    yield member.tobuf(tarfile.PAX_FORMAT)
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        digest.update(chunk)
        size += len(chunk)
        yield chunk
    if (digest.hexdigest(), size) != (entry.get("sha256"), member.size):
        raise Mismatch(f"{member.name} doesn't match its hash")
    yield bytes(-size % tarfile.BLOCKSIZE)


def _as_zstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """In the format's uncompressed blocks. Python has no zstd, and bzip2 would take minutes for each gigabyte."""
    yield _ZSTD_START
    for chunk in chunks:
        for start in range(0, len(chunk), _ZSTD_BLOCK_BYTES):
            block = chunk[start : start + _ZSTD_BLOCK_BYTES]
            yield struct.pack("<I", len(block) << 3)[:3] + block
    yield b"\x01\x00\x00"  # an empty last block
