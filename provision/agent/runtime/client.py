"""The controller's side of the protocol, which a scheduled job speaks too. Replies are checked, and are only data."""

import threading
import time
from abc import ABC, abstractmethod
from typing import Callable, Iterator, List, Optional, Sequence, Type, TypeVar

from provision.agent.protocol import MALFORMED_MESSAGE, Operation, Reply, RunEnd, stall_cause
from provision.agent.runtime import frames
from provision.agent.runtime.frames import Message
from provision.agent.system.typed_json import from_json

_MAX_FETCH_BYTES = 16 * 1024 * 1024
_MAX_FETCH_PIECES = 1_000_000

T = TypeVar("T")
Send = Callable[[bytes], None]  # raises OSError if the agent is gone
Receive = Callable[[float], Optional[bytes]]  # takes a timeout; b"" at the end, None if nothing came in time
ReadFile = Callable[[int, int, int], bytes]  # takes a token, an offset and a length


class AgentClient(ABC):
    """Not thread-safe, except for `post` and `flush`."""

    error_type: Type[Exception]  # for an agent that is stuck, reports an error, or sends an invalid message
    stall_remedy = ""

    def __init__(self, send: Send, receive: Receive, start: Message, stall_seconds: float) -> None:
        self._write, self._read, self._stall_seconds, self._decoder = send, receive, stall_seconds, frames.Decoder()
        self._sending, self._outbox = threading.RLock(), [frames.encode({"type": "start", **start})]
        self.waits = 0  # how often we sent a request and waited for the answer
        self.bytes_sent = 0
        self.run_end: Optional[RunEnd] = None
        self._planned_finish: Optional[Message] = None
        self._is_finishing = False

    @abstractmethod
    def _next(self) -> Message:
        """Call `_poll`, and decide what silence means."""

    @abstractmethod
    def _lost(self, reason: str = "") -> Exception:
        """The error for an agent that has ended."""

    def post(self, message: Message) -> None:
        """Queue a message for the next `flush`."""
        try:
            with self._sending:
                self._outbox.append(frames.encode(message))
        except frames.FrameError as error:
            raise self.error_type(str(error)) from None

    def flush(self) -> None:
        try:
            with self._sending:
                data, self._outbox = b"".join(self._outbox), []
                self.bytes_sent += len(data)
                self._write(data)
        except OSError:
            raise self._lost() from None

    def run_batch(
        self, operations: Sequence[Operation], read: ReadFile, show: Callable[[str], None]
    ) -> Iterator[Reply]:
        """Replies as they come. Fewer than `operations` means that a failure dropped the rest."""
        then, self._planned_finish = self._planned_finish, None
        self._request({"type": "batch", "operations": [operation._asdict() for operation in operations], "then": then})

        def serve(message: Message) -> None:
            if message["type"] == "progress":
                show(str(message["text"]))
            elif message["type"] == "fetch":
                self._send_pieces(message["pieces"], read)

        for answered in range(len(operations) + 1):
            message = self._await("result", "done", serve=serve)
            if message["type"] == "done":
                self._is_finishing = bool(then and message.get("finishes"))
                return
            if answered < len(operations):
                yield self._checked(Reply.parse, message)
        raise self._invalid("more results than tasks")

    def finish_after_next_batch(self, outcome: str, changed: bool, unless: str) -> None:
        """Saves the round trip of the last `finish`. The agent stays if a result has failed, or has `unless` set."""
        self._planned_finish = {"outcome": outcome, "changed": changed, "last": True, "unless": unless}

    def finish(self, outcome: str, changed: bool, last: bool = False) -> RunEnd:
        """End the run. With `last`, the agent exits too."""
        if not self._is_finishing:
            self._request({"type": "finish", "outcome": outcome, "changed": changed, "last": last})
        self._await("finished")
        assert self.run_end
        return self.run_end

    def _request(self, message: Message) -> None:
        self.waits += 1
        self.post(message)
        self.flush()

    def _await(self, *wanted: str, serve: Callable[[Message], None] = lambda message: None) -> Message:
        ticks, doing, moved = None, "", time.monotonic()
        while True:
            message = self._next()
            self._checked(self._handle, message)
            self._checked(serve, message)
            if message["type"] in wanted:
                return message
            if message["type"] == "finished":
                raise self._lost("the agent was told to stop by a signal")
            if message["type"] != "beat" or message.get("ticks", ticks) != ticks:
                ticks, doing, moved = message.get("ticks"), message.get("doing", doing), time.monotonic()
            elif time.monotonic() - moved > self._stall_seconds:
                stuck = f"stuck for {self._stall_seconds:g} s on {str(message.get('doing', doing))[:300]}"
                raise self.error_type(f"{stuck}; {stall_cause(message)}{self.stall_remedy}")

    def _checked(self, read: Callable[[Message], T], message: Message) -> T:
        try:
            return read(message)
        except MALFORMED_MESSAGE as error:
            raise self._invalid(repr(error)) from None

    def _handle(self, message: Message) -> None:
        """Act on a message that may come at any time."""
        if message["type"] == "error":
            raise self.error_type(str(message["message"]))
        if message["type"] == "finished":
            self.run_end = from_json(RunEnd, message)

    def _send_pieces(self, pieces: List[List[int]], read: ReadFile) -> None:
        if len(pieces) > _MAX_FETCH_PIECES or sum(abs(length) for _, _, length in pieces) > _MAX_FETCH_BYTES:
            raise ValueError("too many bytes requested at once")
        try:
            answer: Message = {"pieces": [read(*piece) for piece in pieces]}
        except OSError as error:
            answer = {"error": f"can't read {error.filename} on the controller: {error.strerror}"}
        self._request({"type": "pieces", **answer})

    def _poll(self, timeout: float) -> Optional[Message]:
        try:
            message = self._decoder.next()
            while message is None:
                data = self._read(timeout)
                if data is None:
                    return None
                if not data:
                    raise self._lost()
                self._decoder.feed(data)
                message = self._decoder.next()
        except frames.FrameError as error:
            raise self._invalid(str(error)) from None
        if "type" not in message:
            raise self._invalid("a message without a type")
        return message

    def _invalid(self, detail: str) -> Exception:
        return self.error_type(
            f"the agent's reply is invalid ({detail}); check whether a shell start-up file prints in the background"
        )
