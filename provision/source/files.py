"""Text files as editors and spreadsheets save them."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from provision.errors import InputError, Place
from provision.source.vault import decrypt_if_vault

MAX_FILE_BYTES = 32 * 1024 * 1024

# A byte order mark, or an accent or a dash in UTF-8. In Windows-1251, the same bytes are followed by more letters.
_SIGNS_OF_UTF8 = re.compile(rb"^\xef\xbb\xbf|[\xc2\xc3][\x80-\xbf](?![\xe0-\xff])|\xe2\x80[\x80-\xbf]")


def shown(path: Path) -> str:
    """A path as messages give it: relative when it is under the current folder."""
    absolute, here = os.path.abspath(path), os.getcwd() + os.sep
    return absolute.removeprefix(here)


def read_bytes(path: Path) -> bytes:
    """Decrypted, if it is a vault."""
    place = Place(shown(path))
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read it: {error.strerror}", place) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB; split it", place)
    return decrypt_if_vault(data, place)


def read_text(path: Path, code_pages: Sequence[str] = ("cp1252",)) -> str:
    """The file's text with LF line ends, from UTF-8, UTF-16, UTF-32 or one of `code_pages`."""
    text = _decode(read_bytes(path), code_pages, Place(shown(path)))
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, code_pages: Sequence[str], place: Place) -> str:
    # chardet takes 0.1 s to load, so it sees only what the standard library does not recognise as Unicode.
    try:
        if "\0" not in (text := data.decode(json.detect_encoding(data))):
            return text
    except UnicodeDecodeError as error:
        if b"\0" not in data and _SIGNS_OF_UTF8.search(data):
            at = Place(place.file, error.object.count(b"\n", 0, error.start) + 1)
            raise InputError("the file is UTF-8, but this line is not; type its accented letters again", at) from None
    import chardet

    # chardet takes a lone French or Italian accent for a Cyrillic word, and finds no text where there are escapes.
    likely = code_pages if re.search(rb"[\xc0-\xff]{3}", data) else code_pages[:1]
    found = chardet.detect(data, max_bytes=len(data), include_encodings=["utf-16-le", "utf-16-be", *likely])
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(found["encoding"] or code_pages[0])):
            return text
    raise InputError("not a text file; save it as UTF-8 text", place)
