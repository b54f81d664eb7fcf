"""The bytes of a file, wherever they are, without holding them all in memory."""

import hashlib
from typing import Callable, Iterable, Iterator, Optional

CHUNK_BYTES = 1024 * 1024


class Content:
    def __init__(self, size: int, chunks: Callable[[], Iterable[bytes]], sha1: Optional[str] = None) -> None:
        self.size = size
        self._chunks = chunks
        self._sha1 = sha1

    @classmethod
    def of(cls, data: bytes) -> "Content":
        return cls(len(data), lambda: [data])

    def chunks(self) -> Iterator[bytes]:
        return iter(self._chunks())

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def digest(self, algorithm: str) -> str:
        digest = hashlib.new(algorithm)
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    @property
    def sha1(self) -> str:
        if self._sha1 is None:
            self._sha1 = self.digest("sha1")
        return self._sha1

    def same_as(self, other: "Content") -> bool:
        return self.size == other.size and self.sha1 == other.sha1
