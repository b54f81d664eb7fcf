"""What the published walks and histories have in common. Every failure to read one is a ValueError with the reason."""

import re
import zlib
from typing import IO, Any, Type, TypeVar

from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.agent.tools.walk.tally import decode, encode
from provision.agent.upkeep.usage_records import Usage

T = TypeVar("T")

MAX_RECORD_BYTES = 4 * 1024 * 1024  # before compression
DAMAGED, TOO_LARGE = "it is damaged", "it is too large"

_FORMAT = 1
_ODD_PATH = re.compile(r"\0|(\A|/)\.{0,2}(/|\Z)")


class NewerFormat(ValueError):
    """Unlike a damaged file, this one must not be replaced."""


def first_line(kind: str) -> bytes:
    return f"provision {kind} {_FORMAT}\n".encode()


def read_first_line(file: IO[bytes], kind: str) -> None:
    found = re.fullmatch(rb"provision %s (\d+)\n" % kind.encode(), file.readline(40))
    if found and int(found.group(1)) > _FORMAT:
        raise NewerFormat("it has a newer format; upgrade provision")
    if not found or int(found.group(1)) != _FORMAT:
        raise ValueError(DAMAGED)


def encoded(record: Any) -> bytes:
    return encode(to_json(record))


def inflate(block: bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(block, limit + 1)
    except zlib.error:
        raise ValueError(DAMAGED) from None
    if len(data) > limit or not inflater.eof or inflater.unused_data:
        raise ValueError(TOO_LARGE if len(data) > limit else DAMAGED)
    return data


def unpack(kind: Type[T], block: bytes) -> T:
    data = inflate(block, MAX_RECORD_BYTES)
    try:
        plain = decode(data)
        encode(plain)  # JSON's escapes can spell text that no name could be
        record = from_json(kind, plain)
    except (Malformed, ValueError, RecursionError):
        raise ValueError(DAMAGED) from None
    if not _is_sane(record):
        raise ValueError(DAMAGED)
    return record


def _is_sane(value: Any) -> bool:
    """Counts are not negative, but for free space that is unknown, and every float is a date."""
    if isinstance(value, Usage):
        value = value._replace(free_bytes=0, free_inodes=0)
    if isinstance(value, int):
        return value >= 0
    if isinstance(value, float):
        return 0 <= value < 1e11
    if isinstance(value, tuple) and not is_relative_path(getattr(value, "path", "")):
        return False
    return isinstance(value, str) or all(map(_is_sane, value.values() if isinstance(value, dict) else value))


def is_relative_path(path: str) -> bool:
    """Whether it is "", or leads straight down from a folder."""
    return not path or not _ODD_PATH.search(path)
