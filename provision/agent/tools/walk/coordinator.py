"""Runs a walk: in this process while the tree looks small, then in worker processes."""

import contextlib
import itertools
import select
import time
from collections import deque
from typing import Any, Callable, Deque, Dict, Iterable, Iterator, List, Optional, Sequence, Type

from provision.agent.failure import Failure
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.storage_identity import StorageIdentity
from provision.agent.tools.walk.folders import Opener, Root
from provision.agent.tools.walk.job import ENTER, VISIT, Order, Throttle, WalkJob
from provision.agent.tools.walk.limits import WalkLimits, thread_limit
from provision.agent.tools.walk.nodes import worker_hosts
from provision.agent.tools.walk.scanner import Scanner
from provision.agent.tools.walk.spawn import WorkerProcess, sources_for
from provision.agent.tools.walk.tally import Tally

_SINGLE_PROCESS_SECONDS = 0.02  # a tree that takes less is not worth a worker
_SHOW_SECONDS = 0.25
_FED_ORDERS = 8  # each has hundreds of entries, whose findings all wait in memory


def root_orders(root: int) -> List[Order]:
    """The orders that cover a root and all below it."""
    return [[ENTER, root, ""], [VISIT, root, "", ["."]]]


class Walk:
    """Use as a context manager, which ends the workers."""

    def __init__(
        self, job: Type[WalkJob], plan: Any, roots: Sequence[Root], limits: WalkLimits, heartbeat: Heartbeat
    ) -> None:
        self._plan, self._roots, self._limits, self._heartbeat = plan, roots, limits, heartbeat
        self.tally = Tally()
        self.job = job(plan, Opener(roots), self.tally, Throttle(limits.max_rate))
        self.on_findings: Callable[[List[Any]], List[Order]] = lambda findings: []  # turns findings into work
        self.progress_line: Callable[[], str] = lambda: ""  # the line of live counts
        self._scanner = Scanner(self.job)
        self._spare: Deque[Order] = deque()  # given up by one worker for another
        self._workers: List[WorkerProcess] = []
        self._has_started_workers = False
        self._unused_nodes: Dict[str, str] = {}  # why, by node
        self._started = self._shown = time.monotonic()

    def __enter__(self) -> "Walk":
        return self

    def __exit__(self, *exception: object) -> None:
        del self.on_findings, self.progress_line  # their cycles would keep folders open
        for worker in self._workers:
            worker.hang_up()
        for worker in self._workers:
            worker.wait()

    def warnings(self) -> List[str]:
        return [f"node {node} took no part in the walk: {why}" for node, why in sorted(self._unused_nodes.items())]

    def run(self, orders: Iterable[Order]) -> None:
        """Returns when these orders, and all that follows from them, are done. They are read only as needed."""
        feed = iter(orders)
        while True:
            if any(worker.is_ready for worker in self._workers):
                self._distribute(feed)
                if all(worker.is_idle for worker in self._workers if worker.is_ready):
                    return
                made_progress = self._poll(0.1)
            elif self._work_alone(feed):
                made_progress = True
            else:
                return
            self.checkpoint(made_progress)

    def checkpoint(self, made_progress: bool = True) -> None:
        ticks = self._heartbeat.ticks
        self._heartbeat.checkpoint(self._roots[0].path)
        if not made_progress:  # so that the controller can tell a dead mount from a long walk
            self._heartbeat.ticks = ticks
        elif time.monotonic() - self._shown > _SHOW_SECONDS:
            self._shown = time.monotonic()
            self._heartbeat.show(self.progress_line())

    def _work_alone(self, feed: Iterator[Order]) -> bool:
        if not self._scanner:
            order = next(feed, None)
            self._scanner.add([order] if order else [])
        if not self._scanner or len(self.tally.findings) > 1000:
            self._scanner.add(self._orders_from_findings())
        work = self._scanner.take()
        if work is None:
            return False
        self._scanner.perform(work)
        if not self._has_started_workers and time.monotonic() - self._started > _SINGLE_PROCESS_SECONDS:
            self._start_workers()
        if self._workers:
            self._poll(0)
        return True

    def _orders_from_findings(self) -> List[Order]:
        return self.on_findings(self.tally.take_findings()) if self.tally.findings else []

    def _start_workers(self) -> None:
        self._has_started_workers = True
        hosts, job = worker_hosts(self._limits, self._heartbeat), type(self.job)
        setup = {"sources": sources_for(job.__module__), "job": f"{job.__module__}:{job.__name__}", "plan": self._plan}
        identities = (
            [StorageIdentity.on_disk(root.path) for root in self._roots] if any(host.node for host in hosts) else []
        )
        for host in hosts:
            shares = {"rate": self._limits.max_rate / len(hosts), "threads": thread_limit(hosts.count(host))}
            roots = {"roots": self._roots, "identities": identities if host.node else []}
            with contextlib.suppress(OSError):  # at the account's limit of processes, we go on with those we have
                self._workers.append(WorkerProcess(host.command, {**setup, **shares, **roots}, host.node))

    def _distribute(self, feed: Iterator[Order]) -> None:
        self._scanner.add(self._orders_from_findings())
        idle = [worker for worker in self._workers if worker.is_idle]
        while idle:
            orders = self._next_orders(feed, len(idle))
            if not orders:
                break
            idle.pop().send({"orders": orders})
        for worker in self._workers if idle else ():
            if worker.is_ready and not worker.is_idle and not worker.was_asked:
                worker.was_asked = True
                worker.send({"share": True})

    def _next_orders(self, feed: Iterator[Order], idle_workers: int) -> List[Order]:
        while self._scanner and not self._spare:
            self._spare.extend(self._scanner.share(keep_half=False))
        if self._spare:
            return [self._spare.popleft() for _ in range(-(-len(self._spare) // idle_workers))]
        return list(itertools.islice(feed, _FED_ORDERS))

    def _poll(self, seconds: float) -> bool:
        """Whether any worker sent something."""
        writing = [worker.outgoing for worker in self._workers if worker.unsent]
        readable, writable, _ = select.select([worker.incoming for worker in self._workers], writing, [], seconds)
        for worker in list(self._workers):
            if worker.outgoing in writable:
                worker.flush()
            if worker.incoming in readable:
                self._receive(worker)
        return bool(readable)

    def _receive(self, worker: WorkerProcess) -> None:
        try:
            messages = worker.receive()
        except EOFError as end:
            if worker.is_ready:
                raise Failure(
                    f"a worker {end}, so the walk is incomplete. "
                    "If this machine ends busy processes, set max_rate or run on a compute node"
                ) from None
            if worker.node:
                self._unused_nodes.setdefault(worker.node, f"its worker {end} before it started")
            self._workers.remove(worker)
            worker.hang_up()
            return
        for message in messages:
            if "not_shared" in message:
                self._unused_nodes[worker.node] = f"it doesn't share {message['not_shared']}"
                continue
            fault: Optional[str] = message.get("fault")
            if fault:
                raise Failure(f"a worker failed, so the walk is incomplete: {fault.splitlines()[-1]}", exception=fault)
            worker.is_ready, worker.finished = True, message["idle"]
            worker.was_asked &= not message["orders"] and not worker.is_idle
            self._spare.extend(message["orders"])
            self.tally.merge(message["tally"])
            orders = self._orders_from_findings()
            if orders:
                worker.send({"orders": orders})
