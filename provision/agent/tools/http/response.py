"""Reading an HTTP response: its body, and the file name that the server suggests."""

import gzip
import http.client
import os
import zlib
from typing import Any, Iterator, Optional
from urllib.parse import unquote, urlsplit

from provision.agent.content import CHUNK_BYTES
from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.spool import Spool
from provision.agent.system.wire_text import from_wire


class TransferError(Failure):
    """A failure that may not happen again on the next attempt."""


def body_size(response: Any) -> Optional[int]:
    """Call it before reading. http.client knows which responses have no body; FTP has only the header."""
    header = response.info().get("Content-Length", "")
    return getattr(response, "length", int(header) if header.isdigit() else None)


def body_chunks(response: Any) -> Iterator[bytes]:
    """The body as it was sent. Raises TransferError unless all of it arrives."""
    expected, received = body_size(response), 0
    try:
        # read1 returns what has arrived, so a slow server doesn't look like a stuck agent.
        for data in iter(lambda: getattr(response, "read1", response.read)(CHUNK_BYTES), b""):
            received += len(data)
            yield data
    except (OSError, http.client.HTTPException) as error:
        raise TransferError(f"the transfer was interrupted: {error}") from None
    if expected not in (None, received):
        raise TransferError(f"the connection closed after {received:,} of {expected:,} bytes")


def is_gzip(headers: Any) -> bool:
    return bool(headers.get("Content-Encoding", "").lower() == "gzip")


def gunzip(body: Spool, into: Spool, heartbeat: Heartbeat) -> Spool:
    body.file.seek(0)
    with gzip.GzipFile(fileobj=body.file, mode="rb") as file:
        while True:
            try:
                data = file.read(CHUNK_BYTES)
            except (EOFError, OSError, zlib.error) as error:
                raise Failure(f"the body is not valid gzip ({error}); to keep it, set decompress: false") from None
            if not data:
                return into
            into.add(data)
            heartbeat.checkpoint("decompressing")


def file_name(headers: Any, url: str) -> str:
    """Always a single path component, whatever the server sends."""
    for offered in (headers.get_filename() or "", unquote(urlsplit(url).path, errors="surrogateescape")):
        name: str = from_wire(os.path.basename(offered))
        if name not in ("", ".", "..") and "\0" not in name:
            return name
    return "index.html"
