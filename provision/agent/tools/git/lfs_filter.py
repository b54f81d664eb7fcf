"""Runs as git's `filter.lfs.process`, and gives the pointer that git-lfs would make of a file.

Without it, git compares a large file with its pointer and sees an edit. git-lfs itself would do that too, but it may
not be installed, and it stores a copy of each file and installs hooks. gitattributes(5) describes the protocol.
"""

import hashlib
import re
import sys
from typing import Iterator

POINTER_START = b"version https://git-lfs.github.com/spec/v1\n"
_MAX_POINTER_BYTES = 1024


def _is_pointer(data: bytes) -> bool:
    return data.startswith(POINTER_START) and bool(re.search(rb"\noid sha256:[0-9a-f]{64}\nsize \d+\n", data))


def _receive() -> Iterator[bytes]:
    """The packets up to the next flush."""
    while True:
        length = int(sys.stdin.buffer.read(4) or b"0", 16)
        if not length:
            return
        yield sys.stdin.buffer.read(length - 4)


def _send(*packets: bytes) -> None:
    sys.stdout.buffer.write(b"".join(b"%04x%s" % (len(packet) + 4, packet) for packet in packets if packet) + b"0000")
    sys.stdout.buffer.flush()


def _pointer_to(chunks: Iterator[bytes]) -> bytes:
    digest, size, start = hashlib.sha256(), 0, b""
    for chunk in chunks:
        digest.update(chunk)
        start, size = (start + chunk)[:_MAX_POINTER_BYTES], size + len(chunk)
    if not size or (size < _MAX_POINTER_BYTES and _is_pointer(start)):
        return start
    return POINTER_START + b"oid sha256:%s\nsize %d\n" % (digest.hexdigest().encode(), size)


def serve() -> None:
    for greeting in ([b"git-filter-server\n", b"version=2\n"], [b"capability=clean\n"]):
        list(_receive())
        _send(*greeting)
    while list(_receive()):
        pointer = _pointer_to(_receive())
        _send(b"status=success\n")
        _send(pointer)
        _send()


if __name__ == "__main__":
    serve()
