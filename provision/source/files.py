"""Text files as editors and spreadsheets save them."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path

from provision.errors import InputError, Place
from provision.source.vault import unseal

MAX_FILE_BYTES = 32 * 1024 * 1024

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# A byte order mark, or an accent or a dash as UTF-8 spells it: no Windows-1252 text has these.
_SIGNS_OF_UTF8 = re.compile(rb"^\xef\xbb\xbf|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def shown(path: Path) -> str:
    """A path as messages give it: relative when it is under the current folder."""
    absolute, here = os.path.abspath(path), os.getcwd() + os.sep
    return absolute.removeprefix(here)


def read_text(path: Path) -> str:
    """The file's text with LF line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    place = Place(shown(path))
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read it: {error.strerror}", place) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB; split it", place)
    return _decode(unseal(data, place), place).replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, place: Place) -> str:
    for encoding in _candidates(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            if encoding == "utf-8" and b"\0" not in data and _SIGNS_OF_UTF8.search(data):
                at = Place(place.file, data.count(b"\n", 0, error.start) + 1)
                raise InputError("the file is UTF-8, but this line is not; type its accents again", at) from None
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff")
    raise InputError("not a text file; save it as UTF-8 text", place)


def _candidates(data: bytes) -> list[str]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return [encoding]
    head = data[:256]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) * 4 > len(head):
        return ["utf-16-be" if even > odd else "utf-16-le"]
    return ["utf-8", "cp1252"]
