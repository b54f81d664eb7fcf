"""The controller's conversation with one agent over a pipe: the shared protocol, plus code, files and relays."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from provision.agent.failure import Failure
from provision.agent.protocol import Operation, Reply, Settings
from provision.agent.runtime.client import AgentClient
from provision.agent.runtime.frames import Message
from provision.agent.system.typed_json import Malformed, from_json
from provision.errors import AgentError, LoginRefused, Unreachable
from provision.transport import bundle
from provision.transport.fetched_file import FetchedFile
from provision.transport.pipe import Pipe
from provision.transport.prompts import one_line

T = TypeVar("T")

SILENCE_SECONDS = 30.0
STALL_SECONDS = 120.0


class Greeting(NamedTuple):
    home: str
    user: str
    login_env: dict[str, str]


class OfferedFiles:
    """The controller's files that an agent may read or write. It names them by token, never by path."""

    def __init__(self) -> None:
        self._tokens: dict[str | bytes, int] = {}
        self.sources: list[str | bytes] = []  # a path, or the content itself
        self.inboxes: dict[int, FetchedFile] = {}

    def accept(self, path: str, compare_only: bool) -> int:
        token = len(self.inboxes)
        self.inboxes[token] = FetchedFile(path, compare_only)
        return token

    def close_inboxes(self) -> None:
        while self.inboxes:
            self.inboxes.popitem()[1].close()

    def add(self, source: str | bytes) -> int:
        if source not in self._tokens:
            self._tokens[source] = len(self.sources)
            self.sources.append(source)
        return self._tokens[source]

    def read(self, token: int, offset: int, length: int) -> bytes:
        if min(token, offset, length) < 0:
            raise ValueError("a negative number")
        source = self.sources[token]
        if isinstance(source, bytes):
            return source[offset : offset + length]
        with open(source, "rb") as file:
            file.seek(offset)
            return file.read(length)


def _modules_of(operations: Sequence[Operation]) -> set[str]:
    return {operation.module.partition(":")[0] for operation in operations}


def pack_ahead(operations: Sequence[Operation]) -> None:
    """While a login is under way, get the code of its first batch ready."""
    bundle.wire_pack(bundle.needed_by(_modules_of(operations)) - bundle.core(), True)


class Session(AgentClient):
    """Not thread-safe, except for `hang_up`, `post` and `flush`."""

    error_type = AgentError
    stall_remedy = " (provision_stall_timeout sets how long to wait)"

    def __init__(
        self,
        pipe: Pipe,
        settings: Settings,
        silence: float = SILENCE_SECONDS,
        stall: float = STALL_SECONDS,
        account: str = "",
    ) -> None:
        """With an `account`, an agent that runs in a different account does nothing."""
        expected = {"account": account, "is_authenticated": pipe.is_authenticated} if account else {}
        start = {"settings": settings._asdict(), **expected}
        super().__init__(lambda data: pipe.send(data, self._silence), pipe.receive, start, stall)
        self.settings, self._pipe, self._silence, self._account = settings, pipe, silence, account
        self._shipped, self._offers = set(bundle.core()), OfferedFiles()
        self._noise = ""  # what start-up files wrote to stderr, which says nothing about a later failure
        self._greeting: Greeting | None = None
        self.relayed: dict[int, Callable[[Message], None]] = {}  # by channel

    def greeting(self) -> Greeting:
        if self._greeting is None:
            self.waits += 1
            self.flush()
        while self._greeting is None:
            self._checked(self._handle, self._next())
        return self._greeting

    def run(
        self, operations: Sequence[Operation], offers: OfferedFiles, show: Callable[[str], None]
    ) -> Iterator[Reply]:
        """Run a batch. The agent can reach the files in `offers` only while it runs."""
        self.ship(*_modules_of(operations))
        self._offers = offers
        try:
            yield from self.run_batch(operations, offers.read, show)
        finally:
            self._offers = OfferedFiles()
            offers.close_inboxes()

    def undo(self, run: str, check: bool, diff: bool) -> Reply:
        self.ship("provision.agent.runtime.undo_run")
        self._request({"type": "undo", "run": run, "check": check, "diff": diff})
        return self._checked(Reply.parse, self._await("result"))

    def ask(self, answer_type: type[T], kind: str, needs: str, **arguments: Any) -> T:
        """`needs` names the agent's code that answers. Raises Failure if the agent could not answer."""
        self.ship(needs)
        self._request({"type": kind, **arguments})
        message = self._await("answer")
        if "failure" in message:
            raise Failure(str(message["failure"]))
        try:
            return from_json(answer_type, message.get("value"), kind)
        except Malformed as error:
            raise AgentError(f"the agent's reply is invalid: {error}") from None

    def await_run_end(self) -> None:
        """After `hang_up`, the agent ends the run by itself. This sets `run_end`, if its report arrives."""
        with contextlib.suppress(Unreachable, AgentError):
            self._await("finished")

    def ship(self, *modules: str) -> None:
        if missing := bundle.needed_by(modules) - self._shipped:
            self._shipped |= missing
            self.post({"type": "code", "code": bundle.wire_pack(missing, self._pipe.takes_bytecode)})

    def pump(self, timeout: float) -> None:
        """Receive what a relay sends, for up to `timeout` seconds."""
        if message := self._poll(timeout):
            self._checked(self._handle, message)

    def hang_up(self) -> None:
        self._pipe.hang_up()

    def close(self) -> None:
        self._pipe.close()

    def _next(self) -> Message:
        if message := self._poll(self._silence):
            return message
        raise self._lost(f"no response for {self._silence:g} s")

    def _handle(self, message: Message) -> None:
        match message["type"]:
            case "ready":
                self._noise = self._pipe.stderr()
            case "wrong_account":
                raise self._wrong_account(one_line(str(message["user"])))
            case "started":
                variables = {str(name): str(value) for name, value in message["login_env"].items()}
                self._greeting = Greeting(str(message["home"]), str(message["user"]), variables)
            case "relayed":
                self.relayed[message["channel"]](message)
            case "deliver":
                self._receive_file(message, self._offers.inboxes[message["token"]])
            case _:
                super()._handle(message)

    def _receive_file(self, message: Message, inbox: FetchedFile) -> None:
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
        self._request(answer)

    def _lost(self, reason: str = "") -> Unreachable:
        if not reason:
            last = self._pipe.stderr().removeprefix(self._noise).strip().splitlines()[-1:]
            reason = "the connection or its agent ended" + (f" ({last[0][:300]})" if last else "")
        return Unreachable(f"{reason}; a task may have been under way, so run again")

    def _wrong_account(self, user: str) -> LoginRefused:
        remedy = "check your ssh config and the account's start-up files"
        if not self._pipe.is_authenticated:
            remedy = "if it went through a ControlMaster, put %C or %r into the ControlPath of your ssh config"
        return LoginRefused(
            f"the login is in {user}'s account, not in {self._account}'s, so nothing was done; {remedy}, "
            f"or set `provision_account: {user}` if that is the right account"
        )
