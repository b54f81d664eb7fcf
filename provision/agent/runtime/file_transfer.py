"""Files that stay on the controller until a step needs their bytes, and files that go there."""

import hashlib
import io
from typing import IO, Any, Callable, Dict, Iterable, Iterator, List, Sequence, Tuple

from provision.agent.content import Content
from provision.agent.failure import Failure
from provision.agent.fields import FileTransfer
from provision.agent.runtime.frames import Message
from provision.agent.runtime.link import Link

PIECE_BYTES = 4 * 1024 * 1024


class _Offered(Content):
    token: int


class _OfferedFile(io.RawIOBase):
    def __init__(self, content: _Offered, fetch: Callable[[List[Tuple[int, int, int]]], List[bytes]]) -> None:
        self._content, self._fetch, self._position = content, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._content.size)[whence]
        if position < 0:
            raise OSError(22, "before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), PIECE_BYTES, self._content.size - self._position)
        piece = self._fetch([(self._content.token, self._position, length)])[0] if length > 0 else b""
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


class LinkTransfer(FileTransfer):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._expected: List[_Offered] = []
        self._arrived: Dict[int, bytes] = {}

    def content(self, token: int, size: int, sha1: str) -> Content:
        content = _Offered(size, lambda: self._chunks(content), sha1)
        content.token = token
        return content

    def open(self, content: Content) -> IO[bytes]:
        if not isinstance(content, _Offered) or content.size <= PIECE_BYTES:
            return super().open(content)
        return io.BufferedReader(_OfferedFile(content, self._fetch), PIECE_BYTES)

    def expect(self, contents: Sequence[Content]) -> None:
        self._expected = [c for c in reversed(contents) if isinstance(c, _Offered) and c.size <= PIECE_BYTES]

    def _chunks(self, content: _Offered) -> Iterator[bytes]:
        digest = hashlib.sha1()
        for offset in range(0, content.size, PIECE_BYTES):
            if content.size > PIECE_BYTES:
                [piece] = self._fetch([(content.token, offset, min(PIECE_BYTES, content.size - offset))])
            else:
                piece = self._whole(content)
            digest.update(piece)
            yield piece
        if digest.hexdigest() != content.sha1:
            raise Failure("the source changed on the controller while it was being sent; run again")

    def _whole(self, content: _Offered) -> bytes:
        if content.token not in self._arrived:
            wanted, room = {content.token: content.size}, PIECE_BYTES - content.size
            while self._expected and (self._expected[-1] is content or self._expected[-1].size <= room):
                following = self._expected.pop()
                room -= 0 if following is content else following.size
                wanted[following.token] = following.size
            self._arrived = dict(zip(wanted, self._fetch([(token, 0, size) for token, size in wanted.items()])))
        return self._arrived[content.token]

    def _fetch(self, pieces: List[Tuple[int, int, int]]) -> List[bytes]:
        return list(self._ask({"type": "fetch", "pieces": pieces}, "receiving a file")["pieces"])

    def differs(self, token: int, content: Content) -> bool:
        return bool(self._ask({"type": "deliver", "token": token, "compare": content.sha1}, "a checksum")["differs"])

    def deliver(self, token: int, chunks: Iterable[bytes]) -> None:
        digest, piece = hashlib.sha1(), b""
        for chunk in chunks:
            digest.update(chunk)
            piece += chunk
            while len(piece) >= PIECE_BYTES:
                self._ask({"type": "deliver", "token": token, "data": piece[:PIECE_BYTES]}, "sending a file")
                piece = piece[PIECE_BYTES:]
        self._ask({"type": "deliver", "token": token, "data": piece, "sha1": digest.hexdigest()}, "sending a file")

    def _ask(self, message: Message, doing: str) -> Message:
        self._link.send(message)
        reply = self._link.receive()
        self._link.heartbeat.tick(doing)
        if "error" in reply:
            raise Failure(reply["error"])
        return reply
