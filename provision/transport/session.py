"""The controller's side of the conversation with one agent. Replies are checked, and are only ever data."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provision.agent.protocol import Change, Operation, Result, Settings, plain_result, stall_cause
from provision.agent.runtime import frames
from provision.agent.runtime.frames import Message
from provision.errors import AgentError, LoginRefused, Unreachable
from provision.transport import bundle
from provision.transport.fetched_file import FetchedFile
from provision.transport.pipe import Pipe
from provision.transport.prompts import one_line

SILENCE_SECONDS = 30.0
STALL_SECONDS = 120.0

_MAX_FETCH_BYTES = 16 * 1024 * 1024
_MAX_FETCH_PIECES = 1_000_000


@dataclass
class Reply:
    """What came of one operation."""

    result: Result
    changes: list[Change] = field(default_factory=list)
    count: int = 0  # of changes, which are listed only up to a cap
    warnings: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)
    uncertain: bool = False


class Greeting(NamedTuple):
    home: str
    user: str
    login_env: dict[str, str]


class Offers:
    """The controller's files that an agent may fetch or fill. It names them by token, never by path."""

    def __init__(self) -> None:
        self._tokens: dict[str, int] = {}
        self._paths: list[str] = []
        self.inboxes: dict[int, FetchedFile] = {}

    def accept(self, path: str, is_preview: bool) -> int:
        token = len(self.inboxes)
        self.inboxes[token] = FetchedFile(path, is_preview)
        return token

    def close_inboxes(self) -> None:
        while self.inboxes:
            self.inboxes.popitem()[1].close()

    def add(self, path: str) -> int:
        if path not in self._tokens:
            self._tokens[path] = len(self._paths)
            self._paths.append(path)
        return self._tokens[path]

    def read(self, token: int, offset: int, length: int) -> bytes:
        if min(token, offset, length) < 0:
            raise ValueError("a negative number")
        with open(self._paths[token], "rb") as file:
            file.seek(offset)
            return file.read(length)


def _modules_of(operations: Sequence[Operation]) -> set[str]:
    return {operation.module.partition(":")[0] for operation in operations}


def pack_ahead(operations: Sequence[Operation]) -> None:
    """While a login is under way, get the code of its first batch ready."""
    bundle.pack(bundle.closure(_modules_of(operations)) - bundle.core(), True)


class Session:
    """Not thread-safe, except for `hang_up`, `post` and `flush`."""

    def __init__(
        self,
        pipe: Pipe,
        settings: Settings,
        silence: float = SILENCE_SECONDS,
        stall: float = STALL_SECONDS,
        account: str = "",
    ) -> None:
        """With an `account`, an agent that finds itself in another one does nothing."""
        self._pipe, self._silence, self._stall, self._account = pipe, silence, stall, account
        self._decoder = frames.Decoder()
        self.settings = settings
        self._sending = threading.RLock()
        self._shipped = set(bundle.core())
        expected = {"account": account, "is_authenticated": pipe.is_authenticated} if account else {}
        self._outbox = [frames.encode({"type": "start", "settings": settings._asdict(), **expected})]
        self._noise = ""  # what start-up files wrote to stderr, which says nothing about a later failure
        self._greeting: Greeting | None = None
        self.waits = 0  # times that we asked and waited for the answer
        self.bytes_sent = 0
        self.relayed: dict[int, Callable[[Message], None]] = {}  # by channel

    def greeting(self) -> Greeting:
        if self._greeting is None:
            self.waits += 1
            self.flush()
        while self._greeting is None:
            self._handle(self._next(self._silence), Offers(), lambda text: None)
        return self._greeting

    def run(self, operations: Sequence[Operation], offers: Offers, show: Callable[[str], None]) -> Iterator[Reply]:
        """Replies as they come. Fewer than `operations` means that a failure dropped the rest."""
        self.ship(*_modules_of(operations))
        self._ask({"type": "batch", "operations": [operation._asdict() for operation in operations]})
        try:
            for answered in range(len(operations) + 1):
                message = self._await(offers, show)
                if message["type"] == "done":
                    return
                if answered < len(operations):
                    yield self._reply(message)
        finally:
            offers.close_inboxes()
        raise self._garbled("more results than tasks")

    def call(self, kind: str, needs: str | None = None, **arguments: Any) -> Reply:
        """Ask for something that has one result. `needs` names agent code outside the core."""
        self.ship(*filter(None, [needs]))
        self._ask({"type": kind, **arguments})
        return self._reply(self._await(Offers(), lambda text: None))

    def await_last_words(self) -> Reply | None:
        """After `hang_up`: the result of the `finish` that the agent then runs by itself, if it arrives."""
        try:
            while True:
                message = self._await(Offers(), lambda text: None)
                if message["type"] == "result" and "undoable" in (reply := self._reply(message)).result:
                    return reply
        except (Unreachable, AgentError):
            return None

    def ship(self, *modules: str) -> None:
        if missing := bundle.closure(modules) - self._shipped:
            self._shipped |= missing
            self.post({"type": "code", "code": bundle.pack(missing, self._pipe.takes_bytecode)})

    def post(self, message: Message) -> None:
        """Queue a message; it leaves with the next `flush`."""
        try:
            with self._sending:
                self._outbox.append(frames.encode(message))
        except frames.FrameError as error:
            raise AgentError(str(error)) from None

    def flush(self) -> None:
        try:
            with self._sending:
                data, self._outbox = b"".join(self._outbox), []
                self.bytes_sent += len(data)
                self._pipe.send(data, self._silence)
        except OSError:
            raise self._lost() from None

    def pump(self, timeout: float) -> None:
        """Take in what a relay sends, for up to `timeout` seconds."""
        message = self._poll(timeout)
        if message:
            self._handle(message, Offers(), lambda text: None)

    def hang_up(self) -> None:
        self._pipe.hang_up()

    def close(self) -> None:
        self._pipe.close()

    def _ask(self, message: Message) -> None:
        self.waits += 1
        self.post(message)
        self.flush()

    def _await(self, offers: Offers, show: Callable[[str], None]) -> Message:
        ticks, moved = None, time.monotonic()
        while (message := self._next(self._silence))["type"] not in ("result", "done"):
            self._handle(message, offers, show)
            if message["type"] != "beat" or message.get("ticks") != ticks:
                ticks, moved = message.get("ticks"), time.monotonic()
            elif time.monotonic() - moved > self._stall:
                raise AgentError(
                    f"stuck for {self._stall:g} s on {str(message.get('doing'))[:300]}; {stall_cause(message)} "
                    "(provision_stall_timeout sets how long to wait)"
                )
        return message

    def _handle(self, message: Message, offers: Offers, show: Callable[[str], None]) -> None:
        try:
            match message["type"]:
                case "ready":
                    self._noise = self._pipe.stderr()
                case "error":
                    raise AgentError(str(message["message"]))
                case "wrong_account":
                    raise self._wrong_account(one_line(str(message["user"])))
                case "started":
                    variables = {str(name): str(value) for name, value in message["login_env"].items()}
                    self._greeting = Greeting(str(message["home"]), str(message["user"]), variables)
                case "progress":
                    show(str(message["text"]))
                case "relayed":
                    self.relayed[message["channel"]](message)
                case "fetch":
                    self._serve(message["pieces"], offers)
                case "deliver":
                    self._take(message, offers.inboxes[message["token"]])
        except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise self._garbled(repr(error)) from None

    def _serve(self, pieces: list[list[int]], offers: Offers) -> None:
        if len(pieces) > _MAX_FETCH_PIECES or sum(abs(length) for _, _, length in pieces) > _MAX_FETCH_BYTES:
            raise ValueError("too much asked for at once")
        try:
            self._ask({"type": "pieces", "pieces": [offers.read(*piece) for piece in pieces]})
        except OSError as error:
            self._ask({"type": "pieces", "error": f"can't read {error.filename} on the controller: {error.strerror}"})

    def _take(self, message: Message, inbox: FetchedFile) -> None:
        answer: Message = {"type": "pieces"}
        try:
            if "compare" in message:
                answer["differs"] = inbox.differs(message["compare"])
            else:
                inbox.add(message["data"])
            if "sha1" in message:
                inbox.finish(message["sha1"])
        except OSError as error:
            answer["error"] = f"can't write {inbox.path} on the controller: {error.strerror}"
        self._ask(answer)

    def _reply(self, message: Message) -> Reply:
        try:
            return Reply(
                plain_result(message["result"]),
                [Change(*map(str, change)) for change in message["changes"]],
                int(message["count"]),
                [str(text) for text in message["warnings"]],
                [str(text) for text in message["attention"]],
                bool(message["uncertain"]),
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise self._garbled(repr(error)) from None

    def _next(self, timeout: float) -> Message:
        message = self._poll(timeout)
        if message is None:
            raise Unreachable(f"no sign of life for {timeout:g} s; a task may have been under way, so run again")
        return message

    def _poll(self, timeout: float) -> Message | None:
        try:
            while (message := self._decoder.next()) is None:
                data = self._pipe.receive(timeout)
                if data is None:
                    return None
                if not data:
                    raise self._lost()
                self._decoder.feed(data)
        except frames.FrameError as error:
            raise self._garbled(str(error)) from None
        if "type" not in message:
            raise self._garbled("a message without a type")
        return message

    def _lost(self) -> Unreachable:
        last = self._pipe.stderr().removeprefix(self._noise).strip().splitlines()[-1:]
        reason = f" ({last[0][:300]})" if last else ""
        return Unreachable(f"the connection or its agent ended{reason}; a task may have been under way, so run again")

    def _wrong_account(self, user: str) -> LoginRefused:
        remedy = "check your ssh config and the account's start-up files"
        if not self._pipe.is_authenticated:
            remedy = "if it went through a ControlMaster, put %C or %r into the ControlPath of your ssh config"
        return LoginRefused(
            f"the login landed in {user}'s account, not in {self._account}'s, so nothing was done; {remedy}, "
            f"or set `provision_account: {user}` if that is the right account"
        )

    def _garbled(self, detail: str) -> AgentError:
        return AgentError(f"the agent's reply makes no sense ({detail}); does a start-up file print in the background?")
