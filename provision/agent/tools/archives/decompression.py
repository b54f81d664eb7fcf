"""Compressed streams, read in bounded memory at any compression ratio.

zipfile unpacks a whole read of bzip2 or LZMA at once, and lzma.open takes any size of dictionary.
"""

import copy
import functools
import io
import struct
import zipfile
import zlib
from typing import IO, Any, Callable, Iterator

from provision.agent.content import CHUNK_BYTES
from provision.agent.failure import Failure

MAX_DICTIONARY_BYTES = 256 * 1024 * 1024  # `xz -9` takes a quarter of it

_TOO_LARGE = (
    f"it takes over {MAX_DICTIONARY_BYTES >> 20} MB of memory to unpack; pack it with a smaller dictionary, "
    "or unpack it in a command task"
)


def zip_chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    if info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(info) as stream:
            yield from iter(functools.partial(stream.read, CHUNK_BYTES), b"")
        return
    as_stored = copy.copy(info)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del as_stored.CRC  # it is that of the unpacked bytes
    left, checksum = info.file_size, 0
    with archive.open(as_stored) as packed:
        # LZMA may lack a mark at its end, so the stated size tells where that is.
        for chunk in _decompressed(_zip_decompressor(info, packed), packed):
            wanted = chunk[:left]
            left, checksum = left - len(wanted), zlib.crc32(wanted, checksum)
            yield wanted
            if not left:
                break
    if left or checksum != info.CRC:
        raise zipfile.BadZipFile(f"Bad CRC-32 for file {info.filename!r}")


def _zip_decompressor(info: zipfile.ZipInfo, packed: IO[bytes]) -> Any:
    # Imported late, as a Python that was built by hand may lack them.
    if info.compress_type == zipfile.ZIP_BZIP2:
        import bz2

        return bz2.BZ2Decompressor()
    if info.compress_type != zipfile.ZIP_LZMA:
        raise Failure(
            f"{info.filename} is packed with method {info.compress_type}, not with deflate, bzip2 or LZMA; "
            "run unzip or 7z in a command task"
        )
    import lzma

    header = packed.read(9)
    if len(header) < 9:
        raise EOFError("an LZMA header is missing")
    bits, dictionary = struct.unpack("<4xBI", header)
    dictionary = min(dictionary, info.file_size)
    if dictionary > MAX_DICTIONARY_BYTES:
        raise Failure(_TOO_LARGE)
    options = {"lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45, "dict_size": max(dictionary, 4096)}
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1, **options}])


def _decompressed(decompressor: Any, packed: IO[bytes]) -> Iterator[bytes]:
    while not decompressor.eof:
        needs_input = decompressor.needs_input
        data = packed.read(CHUNK_BYTES) if needs_input else b""
        try:
            chunk = decompressor.decompress(data, CHUNK_BYTES)
        except MemoryError:
            raise Failure("there is not enough memory to unpack it") from None
        except Exception as error:  # each decompressor has its own
            raise (Failure(_TOO_LARGE) if "usage limit" in str(error) else EOFError(str(error))) from None
        if needs_input and not data and not chunk and not decompressor.eof:
            raise EOFError("its end is missing")
        yield chunk


def open_xz(file: IO[bytes]) -> IO[bytes]:
    """Also the older .lzma."""
    return io.BufferedReader(_SeekableChunks(functools.partial(_xz_chunks, file)))


def _xz_chunks(file: IO[bytes]) -> Iterator[bytes]:
    import lzma

    start = 0
    while True:
        file.seek(start)
        decompressor = lzma.LZMADecompressor(memlimit=MAX_DICTIONARY_BYTES + CHUNK_BYTES)
        yield from _decompressed(decompressor, file)
        start = file.seek(-len(decompressor.unused_data), io.SEEK_CUR)
        if file.read(6) != b"\xfd7zXZ\0":  # pxz and `cat` join several streams
            return


class _SeekableChunks(io.RawIOBase):
    """Chunks as a file, which starts them again to seek backwards."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]]) -> None:
        self._start = chunks
        self._rewind()

    def _rewind(self) -> None:
        self._chunks, self._rest, self._position = filter(None, self._start()), memoryview(b""), 0

    def _take(self, size: int) -> memoryview:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        taken, self._rest = self._rest[:size], self._rest[size:]
        self._position += len(taken)
        return taken

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        taken = self._take(len(buffer))
        buffer[: len(taken)] = taken
        return len(taken)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        wanted = offset + self._position if whence == io.SEEK_CUR else offset
        if wanted < self._position:
            self._rewind()
        while self._position < wanted and self._take(wanted - self._position):
            pass
        return self._position
