"""Reads what the dynamic loader reads of an ELF file. The file may be anyone's, so every read is bounded."""

import contextlib
import os
import stat
import struct
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

_LOAD, _DYNAMIC, _DYNSYM = 1, 2, 11
_NEEDED, _STRTAB, _SONAME, _RPATH, _RUNPATH = 1, 5, 14, 15, 29
_VERDEF, _VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
_WEAK_VERSION, _BASE_VERSION = 2, 1
_MAX_ENTRIES = 1024
_MAX_TEXT_BYTES, _MAX_TABLE_BYTES = 32 * 1024, 256 * 1024 * 1024
_UNREADABLE = (OSError, ValueError, OverflowError, IndexError, struct.error)


class Elf(NamedTuple):
    machine: Tuple[int, int]  # the word size and the processor
    soname: str
    needed: Tuple[str, ...]
    rpath: str
    runpath: str
    version_needs: Tuple[Tuple[str, str], ...]  # a library, and a version of it such as GLIBC_2.28
    versions: Tuple[str, ...]  # that it defines


def read_elf(path: str) -> Optional[Elf]:
    """None for anything but a readable, dynamically linked ELF file."""
    try:
        with _opened(path) as reader:
            return reader.described()
    except _UNREADABLE:
        return None


def defines_symbol(path: str, symbol: str) -> bool:
    try:
        with _opened(path) as reader:
            return reader.defines(os.fsencode(symbol))
    except _UNREADABLE:
        return False


@contextlib.contextmanager
def _opened(path: str) -> Iterator["_Reader"]:
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a device can have effects
        raise ValueError(path)
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield _Reader(descriptor)
    finally:
        os.close(descriptor)


class _Reader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        head = os.pread(descriptor, 64, 0)
        if not head.startswith(b"\x7fELF"):
            raise ValueError("not ELF")
        self._is_wide, self._order = head[4] == 2, "<" if head[5] == 1 else ">"
        fields = struct.unpack_from(self._order + ("18xH12xQQ8xH2xH" if self._is_wide else "18xH8xII8xH2xH"), head)
        self._machine = head[4], fields[0]
        self._segments_at, self._sections_at, self._segment_count, self._section_count = fields[1:]
        self._strings_at = 0

    def _table(self, layout: str, offset: int, count: int = 1) -> Iterator[Tuple[int, ...]]:
        size = struct.calcsize(self._order + layout)
        return struct.iter_unpack(self._order + layout, self._bytes(offset, size * count))

    def _record(self, layout: str, offset: int) -> Tuple[int, ...]:
        layout = self._order + layout
        return struct.unpack(layout, os.pread(self._descriptor, struct.calcsize(layout), offset))

    def _bytes(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, min(size, _MAX_TABLE_BYTES), offset)

    def _text(self, index: int) -> str:
        data = os.pread(self._descriptor, 128, self._strings_at + index)
        if b"\0" not in data:
            data = os.pread(self._descriptor, _MAX_TEXT_BYTES, self._strings_at + index)
        return os.fsdecode(data[: data.index(b"\0")])

    def described(self) -> Elf:
        layout = "I4xQQ8xQ16x" if self._is_wide else "III4xI12x"
        segments = list(self._table(layout, self._segments_at, self._segment_count))
        _, start, _, size = [segment for segment in segments if segment[0] == _DYNAMIC][0]  # noqa: RUF015
        layout, width = ("QQ", 16) if self._is_wide else ("II", 8)
        tags: Dict[int, List[int]] = {}
        for tag, value in self._table(layout, start, min(size // width, _MAX_ENTRIES)):
            if not tag:
                break
            tags.setdefault(tag, []).append(value)

        def offset_of(tag: int) -> int:
            address = tags.get(tag, [-1])[0]
            loads = (segment[1:] for segment in segments if segment[0] == _LOAD)
            return next((at + address - base for at, base, size in loads if base <= address < base + size), 0)

        self._strings_at = offset_of(_STRTAB)
        soname, rpath, runpath = (
            self._text(tags[tag][0]) if tag in tags else "" for tag in (_SONAME, _RPATH, _RUNPATH)
        )
        needed = tuple(map(self._text, tags.get(_NEEDED, [])))
        needs, versions = tuple(self._version_needs(offset_of(_VERNEED))), tuple(self._versions(offset_of(_VERDEF)))
        return Elf(self._machine, soname, needed, "" if _RUNPATH in tags else rpath, runpath, needs, versions)

    def _chain(self, layout: str, offset: int) -> Iterator[Tuple[int, Tuple[int, ...]]]:
        """Records whose last field is the distance to the next."""
        for _ in range(_MAX_ENTRIES // 4 if offset else 0):
            record = self._record(layout, offset)
            yield offset, record
            if not record[-1]:
                return
            offset += record[-1]

    def _version_needs(self, start: int) -> Iterator[Tuple[str, str]]:
        for offset, (file, first, _) in self._chain("4xIII", start):
            library = self._text(file)
            for _, (flags, name, _) in self._chain("4xH2xII", offset + first):
                if not flags & _WEAK_VERSION:
                    yield library, self._text(name)

    def _versions(self, start: int) -> Iterator[str]:
        for offset, (flags, first, _) in self._chain("2xH8xII", start):
            if not flags & _BASE_VERSION:
                yield self._text(self._record("I", offset + first)[0])

    def defines(self, symbol: bytes) -> bool:
        layout = "4xI16xQQI20x" if self._is_wide else "4xI8xIII12x"
        sections = list(self._table(layout, self._sections_at, self._section_count))
        _, start, size, link = [section for section in sections if section[0] == _DYNSYM][0]  # noqa: RUF015
        strings, wanted = self._bytes(*sections[link][1:3]), symbol + b"\0"
        layout, width = ("I2xH16x", 24) if self._is_wide else ("I10xH", 16)
        symbols = self._table(layout, start, size // width) if wanted in strings else ()
        return any(section and strings.startswith(wanted, name) for name, section in symbols)
