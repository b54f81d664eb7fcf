"""The wire format: two lengths, a JSON object, then the raw bytes that it refers to."""

import json
import struct
from typing import Any, Dict, List, Optional

MAX_FRAME_BYTES = 256 * 1024 * 1024

Message = Dict[str, Any]

_HEADER = struct.Struct("!II")
_BYTES = "\0bytes"


class FrameError(Exception):
    """The stream doesn't hold a frame, so nothing after it can be trusted."""


def encode(message: Message) -> bytes:
    raw: List[bytes] = []
    size = 0

    def beside(value: object) -> Message:
        nonlocal size
        if not isinstance(value, bytes):
            raise FrameError(f"can't send a value of type {type(value).__name__}")
        raw.append(value)
        size += len(value)
        return {_BYTES: [size - len(value), size]}

    text = json.dumps(message, default=beside, separators=(",", ":")).encode("ascii")
    _check_size(len(text) + size)
    return b"".join([_HEADER.pack(len(text), size), text, *raw])


def _check_size(size: int) -> None:
    if size > MAX_FRAME_BYTES:
        raise FrameError(f"a message of {size:,} bytes is over the limit of {MAX_FRAME_BYTES >> 20} MB")


class Decoder:
    """Turns bytes, in whatever pieces they arrive, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next(self) -> Optional[Message]:
        if len(self._buffer) < _HEADER.size:
            return None
        text_size, raw_size = _HEADER.unpack_from(self._buffer)
        _check_size(text_size + raw_size)
        raw_start = _HEADER.size + text_size
        if len(self._buffer) < raw_start + raw_size:
            return None
        text, raw = self._buffer[_HEADER.size : raw_start], bytes(self._buffer[raw_start : raw_start + raw_size])
        del self._buffer[: raw_start + raw_size]
        used = 0

        def restore(value: Message) -> Any:
            nonlocal used
            if _BYTES not in value:
                return value
            start, end = value[_BYTES]
            # Pieces may not overlap, or a small frame could expand into any amount of memory.
            if not used <= start <= end <= len(raw):
                raise ValueError("its bytes are out of order")
            used = end
            return raw[start:end]

        try:
            message = json.loads(text.decode("ascii"), object_hook=restore if b"\\u0000" in text else None)
        except (ValueError, TypeError, RecursionError) as error:
            raise FrameError(f"not a message: {error}") from None
        if not isinstance(message, dict):
            raise FrameError("not a message: expected a JSON object")
        return message
