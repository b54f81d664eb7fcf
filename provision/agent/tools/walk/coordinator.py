"""Runs a walk: by itself while the tree looks small, then by keeping worker processes supplied with work."""

import contextlib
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
from provision.agent.tools.walk.nodes import posts
from provision.agent.tools.walk.scanner import Scanner
from provision.agent.tools.walk.spawn import WorkerProcess, sources_for
from provision.agent.tools.walk.tally import Tally

_ALONE_SECONDS = 0.02  # a tree that takes less is not worth a worker
_SHOW_SECONDS = 0.25


def whole(root: int) -> List[Order]:
    """The orders that cover a root and all below it."""
    return [[ENTER, root, ""], [VISIT, root, "", ["."]]]


class Walk:
    """Use as a context manager, which ends the workers."""

    def __init__(
        self, job: Type[WalkJob], plan: Any, roots: Sequence[Root], pace: WalkLimits, heartbeat: Heartbeat
    ) -> None:
        self._plan, self._roots, self._pace, self._heartbeat = plan, roots, pace, heartbeat
        self.tally = Tally()
        self.job = job(plan, Opener(roots), self.tally, Throttle(pace.max_rate))
        self.react: Callable[[List[Any]], List[Order]] = lambda findings: []  # turns findings into work
        self.describe: Callable[[], str] = lambda: ""  # the line of live counts
        self._scanner = Scanner(self.job)
        self._spare: Deque[Order] = deque()  # given up by one worker for another
        self._hands: List[WorkerProcess] = []
        self._has_hired = False
        self._absent: Dict[str, str] = {}  # why, by node
        self._started = self._shown = time.monotonic()

    def __enter__(self) -> "Walk":
        return self

    def __exit__(self, *exception: object) -> None:
        del self.react, self.describe  # their cycles would keep folders open
        for hand in self._hands:
            hand.hang_up()
        for hand in self._hands:
            hand.wait()

    def warnings(self) -> List[str]:
        return [f"node {node} took no part in the walk: {why}" for node, why in sorted(self._absent.items())]

    def run(self, orders: Iterable[Order]) -> None:
        """Returns when these orders, and all that follows from them, are done. They are read only as needed."""
        feed = iter(orders)
        while True:
            if any(hand.is_ready for hand in self._hands):
                self._transfer(feed)
                if all(hand.is_idle for hand in self._hands if hand.is_ready):
                    return
                has_moved = self._listen(0.1)
            elif self._work_alone(feed):
                has_moved = True
            else:
                return
            self.breathe(has_moved)

    def breathe(self, has_moved: bool = True) -> None:
        ticks = self._heartbeat.ticks
        self._heartbeat.checkpoint(self._roots[0].path)
        if not has_moved:  # so that the controller can tell a dead mount from a long walk
            self._heartbeat.ticks = ticks
        elif time.monotonic() - self._shown > _SHOW_SECONDS:
            self._shown = time.monotonic()
            self._heartbeat.show(self.describe())

    def _work_alone(self, feed: Iterator[Order]) -> bool:
        if not self._scanner:
            order = next(feed, None)
            self._scanner.add([order] if order else [])
        if not self._scanner or len(self.tally.findings) > 1000:
            self._scanner.add(self._answer())
        work = self._scanner.take()
        if work is None:
            return False
        self._scanner.perform(work)
        if not self._has_hired and time.monotonic() - self._started > _ALONE_SECONDS:
            self._hire()
        if self._hands:
            self._listen(0)
        return True

    def _answer(self) -> List[Order]:
        return self.react(self.tally.take_findings()) if self.tally.findings else []

    def _hire(self) -> None:
        self._has_hired = True
        vacant, job = posts(self._pace, self._heartbeat), type(self.job)
        setup = {"sources": sources_for(job.__module__), "job": f"{job.__module__}:{job.__name__}", "plan": self._plan}
        seen = [StorageIdentity.on_disk(root.path) for root in self._roots] if any(post.node for post in vacant) else []
        for post in vacant:
            shares = {"rate": self._pace.max_rate / len(vacant), "threads": thread_limit(vacant.count(post))}
            sight = {"roots": self._roots, "seen": seen if post.node else []}
            with contextlib.suppress(OSError):  # at the account's limit of processes, we go on with those we have
                self._hands.append(WorkerProcess(post.command, {**setup, **shares, **sight}, post.node))

    def _transfer(self, feed: Iterator[Order]) -> None:
        self._scanner.add(self._answer())
        idle = [hand for hand in self._hands if hand.is_idle]
        while idle:
            orders = self._next_orders(feed, len(idle))
            if not orders:
                break
            idle.pop().send({"orders": orders})
        for hand in self._hands if idle else ():
            if hand.is_ready and not hand.is_idle and not hand.was_asked:
                hand.was_asked = True
                hand.send({"share": True})

    def _next_orders(self, feed: Iterator[Order], takers: int) -> List[Order]:
        while self._scanner and not self._spare:
            self._spare.extend(self._scanner.share(keep_half=False))
        if self._spare:
            return [self._spare.popleft() for _ in range(-(-len(self._spare) // takers))]
        return [order for _, order in zip(range(64), feed)]

    def _listen(self, seconds: float) -> bool:
        """Whether anything was heard."""
        writing = [hand.outgoing for hand in self._hands if hand.unsent]
        readable, writable, _ = select.select([hand.incoming for hand in self._hands], writing, [], seconds)
        for hand in list(self._hands):
            if hand.outgoing in writable:
                hand.flush()
            if hand.incoming in readable:
                self._hear(hand)
        return bool(readable)

    def _hear(self, hand: WorkerProcess) -> None:
        try:
            messages = hand.receive()
        except EOFError as end:
            if hand.is_ready:
                raise Failure(
                    f"a worker {end}, so the walk is incomplete. "
                    "If this machine ends busy processes, set max_rate or run on a compute node"
                ) from None
            if hand.node:
                self._absent.setdefault(hand.node, f"its worker {end} before it began")
            self._hands.remove(hand)
            hand.hang_up()
            return
        for message in messages:
            if "unseen" in message:
                self._absent[hand.node] = f"it doesn't share {message['unseen']}"
                continue
            fault: Optional[str] = message.get("fault")
            if fault:
                raise Failure(f"a worker failed, so the walk is incomplete: {fault.splitlines()[-1]}", exception=fault)
            hand.is_ready, hand.finished = True, message["idle"]
            hand.was_asked &= not message["orders"] and not hand.is_idle
            self._spare.extend(message["orders"])
            self.tally.merge(message["tally"])
            orders = self._answer()
            if orders:
                hand.send({"orders": orders})
