"""Looking ahead: the work that one target has rendered, and whose results have not arrived yet.

Everything that a task does to the run (registering, notifying, reporting, failing) waits here in order, and
happens only when `flush` reaches it. Whatever could see an unfinished result calls `flush` first. So a run
with batches and one without do the same things, and differ only in how often they wait.

The agent stops a batch at a failure that it can see. A task whose failure only the controller can see is the last.
"""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from provision.agent.protocol import Operation, Reply
from provision.engine.connection import Connection
from provision.engine.routes import Become
from provision.errors import AgentError, InputError, ProvisionError, Unreachable
from provision.transport.session import OfferedFiles

if TYPE_CHECKING:
    from provision.engine.placement import JobRequest

T = TypeVar("T")

MAX_OPERATIONS = 1000
MAX_BYTES = 16 * 1024 * 1024


class Destination(NamedTuple):
    connection: Connection
    become: Become | None
    job_request: JobRequest | None = None
    is_controller: bool = False  # this machine, when it is not a cluster's login node

    def run_one(self, operation: Operation, show: Callable[[str], None], offers: OfferedFiles | None = None) -> Reply:
        replies = list(self.connection.run(self.become, [operation], offers or OfferedFiles(), show, self.job_request))
        return replies[0] if replies else _missing()


class ConnectionLost(BaseException):
    """The connection failed. Not an Exception, since it may have to pass through a template."""

    def __init__(self, error: ProvisionError) -> None:
        self.error = error


@contextlib.contextmanager
def reaching_target() -> Iterator[None]:
    try:
        yield
    except (Unreachable, AgentError) as error:
        raise ConnectionLost(error) from None


class _QueuedOperation(NamedTuple):
    operation: Operation
    on_reply: Callable[[Reply], None]


class Batch:
    def __init__(self, show: Callable[[str, str], None]) -> None:
        self.offers = OfferedFiles()
        self._show = show  # takes the running task's name and its latest output
        self._queue: list[_QueuedOperation | Callable[[], None]] = []
        self._destination: Destination | None = None
        self._bytes = 0
        self._reversals: deque[Callable[[], None]] = deque()
        self.promised: set[str] = set()  # variables that an unfinished task will set
        self.foreseen: dict[str, Any] = {}  # variables that will be set, if no unfinished task fails
        self.may_notify = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._queue)

    def set_destination(self, destination: Destination) -> None:
        """Say where the next operations go. Work for elsewhere finishes first."""
        if destination != self._destination:
            self.flush()
            self._destination = destination
            destination.connection.expect_work()

    def send(self, operation: Operation, on_reply: Callable[[Reply], None]) -> None:
        self._queue.append(_QueuedOperation(operation, on_reply))
        self._bytes += _size(operation.arguments)
        if len(self._queue) >= MAX_OPERATIONS or self._bytes >= MAX_BYTES:
            self.flush()

    def then(self, effect: Callable[[], None]) -> None:
        """Do this once all that came before it has succeeded."""
        if self._queue:
            self._queue.append(effect)
        else:
            effect()

    def unless_reached(self, reverse: Callable[[], None]) -> None:
        """For a change that the walker makes at once, while looking ahead: reverse it if earlier work fails."""

        def reached() -> None:
            self._reversals.popleft()

        self._reversals.append(reverse)
        self.then(reached)

    def retrying(self, render: Callable[[], T]) -> T:
        """If rendering ahead fails, run the earlier tasks and try again: the error may be gone by then."""
        try:
            return render()
        except InputError:
            if not self._queue:
                raise
            self.flush()
            return render()

    def flush(self) -> None:
        try:
            self._run_queue()
        except BaseException:
            while self._reversals:
                self._reversals.pop()()
            raise

    def flush_for(self, variable: str) -> None:
        if variable in self.promised:
            self.flush()

    def _run_queue(self) -> None:
        if not self._queue:
            return
        assert self._destination
        queue, self._queue, self._bytes = self._queue, [], 0
        self.promised, self.foreseen, self.may_notify = set(), {}, False
        operations = [entry.operation for entry in queue if isinstance(entry, _QueuedOperation)]
        running = ""

        def show(output: str) -> None:
            self._show(running, output)

        connection, become, job_request, _ = self._destination
        replies = connection.run(become, operations, self.offers, show, job_request)
        with reaching_target(), _read_to_the_end(replies):
            for entry in queue:
                if isinstance(entry, _QueuedOperation):
                    running = entry.operation.name
                    show("")
                    entry.on_reply(next(replies, None) or _missing())
                else:
                    entry()


@contextlib.contextmanager
def _read_to_the_end(replies: Iterator[Reply]) -> Generator[None]:
    """Even after a failure, so that the next user of the connection doesn't get these replies."""
    try:
        yield
    finally:
        for _ in replies:
            pass


def _missing() -> Reply:
    raise AgentError("the agent sent no result for a task")


def _size(value: Any) -> int:
    if isinstance(value, (str, bytes)):
        return len(value)
    if isinstance(value, (dict, list)):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 8
