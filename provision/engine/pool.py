"""What every command that reaches targets shares: the connections, the workers, the events, and Ctrl-C."""

from __future__ import annotations

import contextvars
import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol, TypeVar

from provision.agent.protocol import Reply
from provision.engine import events
from provision.engine.accounts import AccountCheck
from provision.engine.batch import ConnectionLost
from provision.engine.connection import Connection
from provision.engine.events import Event, Listener
from provision.engine.options import Options
from provision.engine.routes import TargetRoute
from provision.errors import AgentError, Interrupted, ProvisionError, Unreachable
from provision.inventory.model import Inventory
from provision.transport.endpoint import Endpoint
from provision.transport.pipe import Pipe
from provision.transport.prompts import call_in_thread
from provision.transport.sudo import PasswordTrials

T = TypeVar("T")


class PipeOpener(Protocol):
    def open(self, endpoint: Endpoint) -> Pipe: ...

    def disconnect(self, endpoint: Endpoint) -> None: ...

    def cancel(self) -> None: ...


class ConnectionPool:
    def __init__(self, inventory: Inventory, options: Options, opener: PipeOpener, listeners: list[Listener]) -> None:
        self.inventory, self.options = inventory, options
        # Takes a prompt and whether to echo the answer. None without a terminal.
        self.ask: Callable[[str, bool], str] | None = None
        self.interrupted = threading.Event()
        self.failed: set[str] = set()  # targets that take no further part
        self.is_past_start = False  # an earlier play had the task that --start-at-task names
        self.cleared: set[str] = set()  # those whose errors `meta: clear_host_errors` has cleared
        self._opener, self._listeners = opener, listeners
        self._connections: dict[str, dict[TargetRoute, Connection]] = {}
        self._accounts = AccountCheck(inventory, options)
        self._ranks = {name: rank for rank, name in enumerate(inventory.targets)}
        self._sudo = PasswordTrials()
        self._emitting = threading.RLock()
        self._parent: ConnectionPool | None = None

    def with_options(self, options: Options) -> ConnectionPool:
        """A pool that uses this one's logins, and reports no events."""
        child = ConnectionPool(self.inventory, options, self._opener, [])
        child._parent, child.interrupted = self, self.interrupted
        return child

    def emit(self, event: Event) -> None:
        with self._emitting:
            for listener in self._listeners:
                listener(event)

    def asked(self, prompt: str, echo: bool) -> str | None:
        """The operator's answer. Asked from a thread of its own, so that Ctrl-C needn't wait for one."""
        if (ask := self.ask) is None:
            return None
        try:
            return call_in_thread(lambda: ask(prompt, echo), self.checkpoint)
        except EOFError:
            return ""

    def checkpoint(self, wait_seconds: float = 0) -> None:
        """Raises Interrupted after Ctrl-C."""
        if self.interrupted.wait(wait_seconds):
            raise Interrupted()

    def connection(self, route: TargetRoute) -> Connection:
        if parent := self._parent:
            return parent.connection(replace(route, settings=route.settings._replace(check=parent.options.check)))
        route = self._accounts.checked(route)
        known = self._connections.setdefault(route.endpoint.name, {})
        return known.get(route) or known.setdefault(route, Connection(route, self._open, self._sudo, self.interrupted))

    def _open(self, endpoint: Endpoint) -> Pipe:
        self.emit(events.Activity(endpoint.name, "logging in"))
        return self._opener.open(replace(endpoint, rank=self._ranks.get(endpoint.name, 0)))

    def waits(self, target: str) -> int:
        """How often a finished target's agents were asked something and waited for."""
        return sum(connection.waits for connection in self._connections.get(target, {}).values())

    def each(self, items: Iterable[T], work: Callable[[T], None], limit: int = 0) -> None:
        """Do `work` for all items, at most `forks` at once. After Ctrl-C it still waits for each to clean up."""
        todo: queue.SimpleQueue[T] = queue.SimpleQueue()
        for item in items:
            todo.put(item)
        faults: list[BaseException] = []
        count = min(todo.qsize(), self.options.forks, limit or self.options.forks)
        ended = threading.Semaphore(0)

        def drain() -> None:
            while True:
                try:
                    work(todo.get_nowait())
                except queue.Empty:
                    return ended.release()
                except Interrupted:
                    pass
                except BaseException as fault:
                    faults.append(fault)

        started = finished = 0
        while finished < count:
            try:
                for _ in range(started, count):
                    threading.Thread(target=contextvars.copy_context().run, args=(drain,), daemon=True).start()
                    started += 1
                # With a timeout, since Ctrl-C may be delivered to another thread, which would not wake this one.
                finished += ended.acquire(timeout=0.2)
            except KeyboardInterrupt:
                if self.interrupted.is_set():
                    raise  # the second one doesn't wait
                self.interrupt()
        if faults:
            raise faults[0]

    def each_target(self, names: Iterable[str], work: Callable[[str], None], finish: bool = False) -> None:
        """Like `each`, but an error fails only its target. With `finish`, each target's run ends after its work."""

        def guarded(name: str) -> None:
            try:
                work(name)
            except ProvisionError as error:
                self.lose(name, error)
            except ConnectionLost as lost:
                self.lose(name, lost.error)
            if finish:
                self.finish(name)
                self.emit(events.TargetDone(name))

        self.each(names, guarded)

    def interrupt(self) -> None:
        self.interrupted.set()
        self._opener.cancel()
        for connections in list(self._connections.values()):
            for connection in list(connections.values()):
                connection.hang_up()

    def lose(self, target: str, error: ProvisionError) -> None:
        """Take a target out of the run for something that no task could have handled."""
        self.failed.add(target)
        if isinstance(error, Unreachable):
            self.emit(events.TargetLost(target, error.message))
        else:
            self._fail(target, "Run the agent", Reply.failure(str(error)))

    def clear_errors(self, target: str) -> None:
        """Let a target take part again. If its login was lost, the next task tries another."""
        self.finish(target)
        self.failed.discard(target)
        self.cleared.add(target)
        known = self._connections.get(target, {})
        for route in [route for route, connection in known.items() if connection.is_broken]:
            del known[route]

    def reset(self, target: str, route: TargetRoute) -> None:
        """Make the target's next login a fresh one, with the groups and the shell that the account has by then."""
        self.finish(target)
        for endpoint in {route.endpoint, *(known.endpoint for known in list(self._connections.get(target, {})))}:
            self._opener.disconnect(endpoint)

    def _fail(self, target: str, name: str, reply: Reply, home: str = "") -> None:
        self.failed.add(target)
        items = [events.ItemResult(None, reply)]
        self.emit(events.TaskFinished(target, events.LAST, name, "failed", reply.result, items, home=home))

    def finish(self, target: str) -> None:
        """End the run on a target's agents, which is when they make sure that it can still be logged in to."""
        for connection in list(self._connections.get(target, {}).values()):
            try:
                ends = connection.finish("failed" if target in self.failed else "ok")
            except (Unreachable, AgentError) as error:
                if not self.interrupted.is_set():
                    self.lose(target, error)
                ends = []
            if connection.has_lost_agent:  # a stuck session would hold a kept login open, and a lost one is useless
                connection.has_lost_agent = False
                self._opener.disconnect(connection.route.endpoint)
            for end in ends:
                if end.undoable:
                    self.emit(events.Undoable(target))
                if end.failure:
                    reply = Reply.failure(end.failure)._replace(warnings=end.warnings)
                    self._fail(target, "Check that logins still work", reply, connection.home)
                for warning in end.warnings:
                    self.emit(events.Warned(target, warning))

    def finish_all(self) -> None:
        self.each(list(self._connections), self.finish)
