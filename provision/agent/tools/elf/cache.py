"""Reads the table that ldconfig writes."""

import os
import struct
from typing import Dict, List

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER_BYTES, _ENTRY = 48, struct.Struct("=4xII4xQ")


def read_cache(path: str = "/etc/ld.so.cache") -> Dict[str, List[str]]:
    """The paths of each name, without the variants for particular processors. Empty where there is no cache."""
    found: Dict[str, List[str]] = {}
    try:
        with open(path, "rb") as file:
            data = file.read()
        data = data[data.index(_MAGIC) :]  # before glibc 2.32, a table in an older format comes first
        [count] = struct.unpack_from("=I", data, len(_MAGIC))
        for key, value, processor in _ENTRY.iter_unpack(data[_HEADER_BYTES : _HEADER_BYTES + count * _ENTRY.size]):
            if not processor:
                name, place = (os.fsdecode(data[at : data.index(b"\0", at)]) for at in (key, value))
                found.setdefault(name, []).append(place)
    except (OSError, ValueError, struct.error):
        return {}
    return found
