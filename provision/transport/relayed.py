"""A pipe to a program that an agent runs for us: the way to a second agent with no second login."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence

from provision.agent.runtime.frames import Message
from provision.errors import AgentError, Unreachable
from provision.transport.pipe import Pipe
from provision.transport.session import Session

_SLICE_SECONDS = 0.1
_PIECE_BYTES = 256 * 1024


class RelayedPipe(Pipe):
    """Uses `outer` from the calling thread, so nothing else may be using it."""

    def __init__(self, outer: Session, argv: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self._outer, self._channel = outer, len(outer.relayed)
        self._stdout = bytearray()
        self._wants_hang_up = self._is_hung_up = self._has_ended = self._is_closed = False
        self.failure = ""  # why the program could not be started
        outer.relayed[self._channel] = self._take
        outer.ship("provision.agent.runtime.relay")
        self._post("spawn", argv=list(argv), environment=dict(environment or {}))

    def _post(self, kind: str, **fields: object) -> None:
        self._outer.post({"type": kind, "channel": self._channel, **fields})
        self._outer.flush()

    def _take(self, message: Message) -> None:
        if not self._is_closed:
            self._stdout += b"" + message.get("stdout", b"")
            self._take_stderr(message.get("stderr", b""))
            self.failure = str(message.get("failure", ""))
            self._has_ended |= "status" in message or "failure" in message

    def send(self, data: bytes, timeout: float) -> None:
        if self._wants_hang_up or self._has_ended:
            raise BrokenPipeError("the pipe is closed")
        # In pieces, so that over a slow link the agent behind keeps hearing from us.
        for start in range(0, len(data), _PIECE_BYTES):
            self._post("write", data=data[start : start + _PIECE_BYTES])

    def receive(self, timeout: float) -> bytes | None:
        deadline = time.monotonic() + timeout
        while not self._stdout and not self._has_ended:
            self._pass_on_hang_up()
            self._outer.pump(max(0.0, min(_SLICE_SECONDS, deadline - time.monotonic())))
            if not self._stdout and not self._has_ended and time.monotonic() >= deadline:
                return None
        data, self._stdout = bytes(self._stdout), bytearray()
        return data

    def hang_up(self) -> None:
        self._wants_hang_up = True  # the outer session isn't thread-safe, so the thread that reads passes this on

    def _pass_on_hang_up(self) -> None:
        if self._wants_hang_up and not self._is_hung_up:
            self._is_hung_up = True
            with contextlib.suppress(Unreachable):  # an outer agent that was hung up on does this by itself
                self._post("hang_up")

    def close(self) -> None:
        with contextlib.suppress(Unreachable, AgentError):
            self._hang_up_and_wait()
        self._is_closed = self._has_ended = True
