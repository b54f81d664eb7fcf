"""Reads a folder that teammates can write, such as a live env or a cache. It writes nothing, and no link leads out."""

import os
import stat
import zipfile
import zlib
from typing import IO, Iterator, Optional, Tuple

from provision.agent.content import CHUNK_BYTES
from provision.agent.filesystem import is_within

_MAX_LIST_BYTES = 64 * 1024 * 1024
_TO_PASS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
# An error while writing the copy, such as a full disk, must not pass for one of these.
READ_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, OverflowError, zipfile.BadZipFile, zlib.error)


class Mismatch(Exception):
    """This source doesn't hold the package as the snapshot has it. Another may."""


class SourceFiles:
    def open(self, path: str) -> Tuple[IO[bytes], bool]:
        """The file, and whether it is executable."""
        raise NotImplementedError

    def chunks(self, path: str) -> Tuple[Iterator[bytes], bool]:
        """Raises Mismatch, also while reading."""
        try:
            file, is_executable = self.open(path)
        except READ_ERRORS as error:
            raise _unreadable(path, error) from None
        return _chunks(file, path), is_executable

    def read(self, path: str) -> bytes:
        data = bytearray()
        for chunk in self.chunks(path)[0]:
            data += chunk
            if len(data) > _MAX_LIST_BYTES:
                raise Mismatch(f"{path} is too large")
        return bytes(data)


def _chunks(file: IO[bytes], path: str) -> Iterator[bytes]:
    with file:
        try:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")
        except READ_ERRORS as error:
            raise _unreadable(path, error) from None


def _unreadable(path: str, error: Exception) -> Mismatch:
    return Mismatch(f"{path}: {getattr(error, 'strerror', None) or 'missing or damaged'}")


class SourceFolder(SourceFiles):
    """Use it in a `with`."""

    def __init__(self, top: str) -> None:
        self.top = os.path.realpath(top)
        self._folder: Optional[Tuple[str, int]] = None  # the last one used, as lists of files are sorted

    def __enter__(self) -> "SourceFolder":
        return self

    def __exit__(self, *error: object) -> None:
        if self._folder:
            os.close(self._folder[1])
        self._folder = None

    def open(self, path: str) -> Tuple[IO[bytes], bool]:
        folder, name = os.path.split(path)
        if stat.S_ISLNK(os.lstat(name, dir_fd=self._enter(folder)).st_mode):
            folder, name = os.path.split(self._resolved(path))
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._enter(folder))
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISREG(mode):
            os.close(descriptor)
            raise OSError(22, "not a regular file")
        return open(descriptor, "rb"), bool(mode & 0o111)

    def readlink(self, path: str) -> str:
        try:
            return os.readlink(os.path.basename(path), dir_fd=self._enter(os.path.dirname(path)))
        except READ_ERRORS as error:
            raise _unreadable(path, error) from None

    def _resolved(self, path: str) -> str:
        real = os.path.realpath(os.path.join(self.top, path))
        if not is_within(real, self.top):
            raise OSError(22, f"a link leads out of {self.top}")
        return os.path.relpath(real, self.top)

    def _enter(self, folder: str) -> int:
        """Name by name, so that a folder that has just been swapped for a link is an error."""
        if self._folder is None or self._folder[0] != folder:
            self.__exit__()
            names, descriptor = self._resolved(folder).split("/"), os.open(self.top, _TO_PASS)
            for name in names:
                try:
                    inner = os.open(name, _TO_PASS, dir_fd=descriptor)
                finally:
                    os.close(descriptor)
                descriptor = inner
            self._folder = (folder, descriptor)
        return self._folder[1]


class SourceZip(SourceFiles):
    def __init__(self, file: IO[bytes]) -> None:
        try:
            self.zip = zipfile.ZipFile(file)
        except READ_ERRORS as error:
            raise _unreadable("the archive", error) from None

    def open(self, path: str) -> Tuple[IO[bytes], bool]:
        member = self.zip.getinfo(path)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(path)
        return self.zip.open(member), bool(member.external_attr >> 16 & 0o111)
