"""A worker process. It needs only a pipe each way, so it can run on any node that sees the roots.

To the worker, a line each               From the worker
  the setup                                {"idle": 0}, once it is ready, or {"not_shared": root}
  {"orders": [...]}                        {"tally": ..., "orders": [...], "idle": messages with orders so far}
  {"share": true}, for an idle worker      {"fault": traceback}
"""

import contextlib
import gc
import os
import resource
import select
import sys
import threading
import time
from typing import Any, Dict, List

from provision.agent.system.storage_identity import StorageIdentity
from provision.agent.tools.walk.folders import Opener
from provision.agent.tools.walk.job import Order, Throttle, WalkJob
from provision.agent.tools.walk.limits import NICENESS
from provision.agent.tools.walk.scanner import Scanner
from provision.agent.tools.walk.tally import Tally, decode, encode

_TICK_SECONDS = 0.02
_REPORT_SECONDS = 0.2
_MAX_FINDINGS = 4000  # looking pauses while this many wait to be sent
_SLOW_ENTRY_SECONDS = 1e-4


class _Threads:
    """As few threads as keep the process busy. On a local disk that is one, as more would only fight for the GIL."""

    def __init__(self, scanner: Scanner, tally: Tally, limit: int, wake: int) -> None:
        self._scanner, self._tally, self._limit, self._wake_fd = scanner, tally, limit, wake
        self.changed = threading.Condition(threading.Lock())
        self.fault = ""
        self._started = self._running = 0
        self._allowed = 1
        self._is_remote = False
        self._last = self._usage()
        self._start()

    def is_idle(self) -> bool:
        with self.changed:
            return not self._running and not self._scanner

    def wake(self) -> None:
        with self.changed:
            self.changed.notify(max(0, self._allowed - self._running))

    def _start(self) -> None:
        threading.Thread(target=self._work, daemon=True).start()
        self._started += 1

    def _work(self) -> None:
        scanner, tally = self._scanner, self._tally
        try:
            with self.changed:
                self._running += 1
            while True:
                may_go = self._running <= self._allowed and len(tally.findings) < _MAX_FINDINGS
                work = scanner.take() if may_go else None
                if work is None:
                    self._wait_for_work()
                    continue
                scanner.perform(work, may_chdir=self._running == 1 and not self._is_remote)
                if self._running < self._allowed and scanner:
                    self.wake()
        except BaseException:
            import traceback

            self.fault = traceback.format_exc()
            os.write(self._wake_fd, b".")

    def _wait_for_work(self) -> None:
        with self.changed:
            self._running -= 1
            if not self._running:
                os.write(self._wake_fd, b".")
            while not (self._scanner and self._running < self._allowed and len(self._tally.findings) < _MAX_FINDINGS):
                self.changed.wait()
            self._running += 1

    def _usage(self) -> List[float]:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        return [time.monotonic(), usage.ru_utime + usage.ru_stime, self._scanner.handled, usage.ru_nvcsw]

    def adjust(self) -> None:
        if time.monotonic() - self._last[0] < 2 * _TICK_SECONDS:
            return
        before, self._last = self._last, self._usage()
        seconds, cpu, entries, sleeps = (now - then for now, then in zip(self._last, before))
        is_slow = seconds * self._allowed > entries * _SLOW_ENTRY_SECONDS
        if not is_slow or cpu > 0.9 * seconds:
            self._allowed = max(1, self._allowed * 3 // 4 if is_slow else self._allowed // 2)
        elif cpu < 0.5 * seconds and sleeps * 20 > entries > 0 and self._running >= self._allowed and self._scanner:
            self._allowed = min(self._limit, self._allowed * 3)
            self._is_remote |= self._allowed > 9
            try:
                while self._started < self._allowed:
                    self._start()
            except RuntimeError:  # the account has all the threads that it may have
                self._allowed = self._limit = self._started
            self.wake()


def _send(message: Dict[str, Any]) -> None:
    data = memoryview(encode(message))
    while data:
        data = data[os.write(1, data) :]


def serve(setup: Dict[str, Any]) -> None:
    """Returns when the coordinator closes the pipe."""
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    gc.disable()  # a walk makes no cycles
    threading.stack_size(512 * 1024)
    module, _, name = setup["job"].partition(":")
    tally, opener = Tally(), Opener(setup["roots"])
    for root, identity in zip(opener.roots, setup["identities"]):
        if not StorageIdentity(*identity).is_seen_as(StorageIdentity.on_disk(root.path)):
            _send({"not_shared": root.path})
            return
    job: WalkJob = getattr(sys.modules[module], name)(setup["plan"], opener, tally, Throttle(setup["rate"]))
    scanner = Scanner(job)
    woken, wake = os.pipe()
    threads = _Threads(scanner, tally, setup["threads"], wake)
    unread, received, idle_at, must_share, reported = b"", 0, -1, False, time.monotonic()
    while not threads.fault:
        shared: List[Order] = scanner.share(keep_half=True) if must_share and scanner else []
        is_newly_idle = idle_at != received and threads.is_idle()
        is_due = bool(tally.counts or tally.findings) and time.monotonic() - reported > _REPORT_SECONDS
        if shared or is_newly_idle or is_due or len(tally.findings) >= _MAX_FINDINGS:
            idle_at = received if is_newly_idle else idle_at
            must_share = must_share and not shared and not is_newly_idle
            _send({"tally": tally.drain(), "orders": shared, "idle": idle_at})
            reported = time.monotonic()
        threads.wake()
        threads.adjust()
        wait = None if idle_at == received else _TICK_SECONDS / 4 if must_share else _TICK_SECONDS
        for descriptor in select.select([0, woken], [], [], wait)[0]:
            data = os.read(descriptor, 1 << 18)
            if not data:
                return
            if descriptor == 0:
                *lines, unread = (unread + data).split(b"\n")
                for message in map(decode, lines):
                    must_share |= "share" in message
                    received += "orders" in message
                    scanner.add(message.get("orders", ()))
    _send({"fault": threads.fault})
