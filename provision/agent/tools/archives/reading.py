"""An archive's members, whatever its format. Listing them reads every byte, so damage shows before any is written."""

import functools
import gzip
import io
import os
import stat
import tarfile
import time
import zipfile
import zlib
from typing import IO, Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple, cast

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, FILE, LINK, SPECIAL
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.process import run_process
from provision.agent.system.spool import Spool
from provision.agent.system.wire_text import from_wire
from provision.agent.tools.archives.decompression import open_xz, zip_chunks

MAX_HEADER_BYTES = 8 * 1024 * 1024  # of one member of a tar archive, with its attributes and its map of holes
MAX_NAME_BYTES = 4096  # as in Linux
MAX_LISTING_BYTES = 256 * 1024 * 1024
_MEMBER_BYTES = 64  # beside its name, so that short names count too

_HANDLERS = {
    b"\x1f\x8b": "TgzArchive",
    b"BZh": "TarBzipArchive",
    b"\xfd7zXZ": "TarXzArchive",
    b"\x28\xb5\x2f\xfd": "TarZstdArchive",
    b"PK\x03\x04": "ZipArchive",
    b"PK\x05\x06": "ZipArchive",
}


class Member(NamedTuple):
    name: str  # as written in the archive
    kind: str
    mode: int
    mtime: float
    content: Optional[Content] = None
    target: str = ""  # of a link
    linked_to: str = ""  # the earlier member of which this is a hard link


def read_archive(
    file: IO[bytes], heartbeat: Heartbeat, zstd: Optional[str], new_spool: Callable[[], Spool]
) -> Tuple[str, List[Member]]:
    """Ansible's name for the format, and the members. Their contents keep `file` open."""
    file.seek(0)
    start = file.read(262)
    named = [name for magic, name in _HANDLERS.items() if start.startswith(magic) and start[257:] != b"ustar"]
    handler = named[0] if named else "TarArchive"
    try:
        if handler == "ZipArchive":
            return handler, _checked(_zip_members(file, heartbeat))
        if handler == "TarZstdArchive":
            file = _unzstd(file, zstd, new_spool(), heartbeat).file
        return handler, _checked(_tar_members(_TarStream(_plain(file, handler, start)), heartbeat))
    except Failure:
        raise
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, OSError) and error.errno:
            raise
        if isinstance(error, tarfile.ReadError) and not named and start[257:] != b"ustar":
            raise Failure("it is not a zip or tar archive") from None
        damaged = isinstance(error, (EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile, OSError))
        reason = str(error).splitlines()[0].rstrip(":") if str(error) else type(error).__name__
        raise Failure(f"it is damaged, cut short or holds no tar archive ({reason})" if damaged else reason) from None


def _checked(members: Iterable[Member]) -> List[Member]:
    listed, size = [], 0
    for member in members:
        if max(len(member.name), len(member.target)) > MAX_NAME_BYTES:
            raise _too_long(member.name)
        listed.append(member)
        size += len(member.name) + len(member.target) + _MEMBER_BYTES
        if size > MAX_LISTING_BYTES:
            raise Failure(f"its list of members is over {MAX_LISTING_BYTES >> 20} MB; unpack it with tar or unzip")
    return listed


def _too_long(name: str) -> Failure:
    return Failure(f"the name or link of its member {name[:60]} is over {MAX_NAME_BYTES:,} bytes long")


def _hashed(size: int, read: Callable[[], Iterator[bytes]], heartbeat: Heartbeat) -> Content:
    def chunks() -> Iterator[bytes]:
        return heartbeat.checked(read(), "reading an archive")

    return Content(size, chunks, Content(size, chunks).sha1)


def _plain(file: IO[bytes], handler: str, start: bytes) -> IO[bytes]:
    file.seek(0)
    if handler == "TgzArchive":
        return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    if handler == "TarBzipArchive":
        import bz2

        return bz2.BZ2File(file)
    is_lzma = start.startswith(b"\x5d\x00\x00") and start[257:] != b"ustar"
    return open_xz(file) if handler == "TarXzArchive" or is_lzma else file


class _TarStream:
    """Limits a member's headers, which tarfile reads whole, whatever size they claim."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell, self.seekable = file, file.seek, file.tell, file.seekable
        self.allowance: Optional[int] = MAX_HEADER_BYTES  # None while contents are read

    def read(self, size: int) -> bytes:
        if self.allowance is not None:
            self.allowance -= size
            if size < 0 or self.allowance < 0:
                raise Failure(f"one of its members has over {MAX_HEADER_BYTES >> 20} MB of headers")
        return self._file.read(size)


def _tar_infos(archive: tarfile.TarFile, stream: _TarStream) -> Iterator[tarfile.TarInfo]:
    for info in archive:
        info.pax_headers, info.uname, info.gname = {}, "", ""  # tarfile keeps every member
        stream.allowance = None
        yield info
        stream.allowance = MAX_HEADER_BYTES
    stream.allowance = None


def _tar_chunks(archive: tarfile.TarFile, info: tarfile.TarInfo) -> Iterator[bytes]:
    with archive.extractfile(info) or io.BytesIO() as stream:
        yield from iter(functools.partial(stream.read, CHUNK_BYTES), b"")


def _tar_members(stream: _TarStream, heartbeat: Heartbeat) -> Iterator[Member]:
    archive = tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8")
    files: Dict[str, Member] = {}
    for info in _tar_infos(archive, stream):
        # PAX names come decoded as UTF-8, even where the locale is ASCII.
        info.name, info.linkname = from_wire([info.name, info.linkname])
        heartbeat.checkpoint(info.name)
        member = Member(info.name + "/" * info.isdir(), DIRECTORY if info.isdir() else SPECIAL, info.mode, info.mtime)
        if info.issym():
            member = member._replace(kind=LINK, target=info.linkname)
        elif info.islnk():
            linked_to = files.get(os.path.normpath(info.linkname))
            if linked_to is None:
                raise Failure(f"{info.name} is a hard link to {info.linkname}, which is not in the archive")
            member = linked_to._replace(name=info.name, linked_to=linked_to.linked_to or linked_to.name)
        elif info.isreg():
            member = member._replace(
                kind=FILE, content=_hashed(info.size, functools.partial(_tar_chunks, archive, info), heartbeat)
            )
        if member.kind in (FILE, LINK):
            files[os.path.normpath(info.name)] = member
        yield member
    # tarfile takes a missing or damaged header for the end. A compressed stream is checked only at its own end.
    if stream.tell() != archive.offset + tarfile.BLOCKSIZE:
        raise EOFError("its end is missing")
    if stream.read(tarfile.BLOCKSIZE).strip(b"\0"):
        raise tarfile.ReadError("a header is wrong")
    while stream.read(CHUNK_BYTES):
        heartbeat.checkpoint("reading an archive")


def _zip_members(file: IO[bytes], heartbeat: Heartbeat) -> Iterator[Member]:
    archive = zipfile.ZipFile(file)
    for info in archive.infolist():
        is_utf8, is_unix = info.flag_bits & 0x800, info.create_system == 3
        name = os.fsdecode(info.filename.encode("cp437" if is_unix and not is_utf8 else "utf-8"))
        mode = info.external_attr >> 16 if is_unix else 0
        mtime = time.mktime((*info.date_time, 0, 0, -1))
        if info.flag_bits & 1:
            raise Failure(f"{name} is encrypted; run unzip in a command task")
        if name.endswith("/"):
            yield Member(name, DIRECTORY, stat.S_IMODE(mode) or 0o777, mtime)
        elif stat.S_ISLNK(mode):
            if info.file_size > MAX_NAME_BYTES:
                raise _too_long(name)
            yield Member(name, LINK, 0o777, mtime, target=os.fsdecode(b"".join(zip_chunks(archive, info))))
        else:
            content = _hashed(info.file_size, functools.partial(zip_chunks, archive, info), heartbeat)
            yield Member(name, FILE, stat.S_IMODE(mode) or 0o666, mtime, content)


def _unzstd(file: IO[bytes], zstd: Optional[str], spool: Spool, heartbeat: Heartbeat) -> Spool:
    if zstd is None:
        raise Failure("a .tar.zst needs the program zstd, which is not on PATH")
    file.seek(0)
    chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
    ran = run_process([zstd, "-dcq"], "/", dict(os.environ), chunks, heartbeat, sink=spool.add)
    if ran.rc:
        raise EOFError(os.fsdecode(ran.stderr).strip())
    return spool
