"""Runs look-ups side by side, and gives up on those that hang. A call on a dead mount can't be interrupted."""

import threading
import time
from typing import Any, Callable, Generic, List, Optional, TypeVar

from provision.agent.failure import Cancelled, Failure, explain
from provision.agent.system.heartbeat import Heartbeat, TimedOut

T = TypeVar("T")

_HEAD_START_SECONDS = 0.005  # most end within this, so threads don't pile up against the limit on processes
_CLEAN_UP_SECONDS = 0.5


class Probe(Generic[T]):
    def __init__(self, work: Callable[[Heartbeat], T], seconds: float) -> None:
        self.value: Optional[T] = None
        self.problem = f"no answer in {seconds:g} s"  # empty once it has succeeded
        self.has_ended = False
        self.deadline, self.heartbeat = time.monotonic() + seconds, Heartbeat()
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)

    def _run(self, work: Callable[[Heartbeat], T]) -> None:
        try:
            self.value, self.problem = work(self.heartbeat), ""
        except (Cancelled, TimedOut):
            return
        except Failure as failure:
            self.problem = failure.message
        except OSError as error:
            self.problem = explain(error)
        self.has_ended = True


class Probes:
    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._running: List[Probe[Any]] = []

    def start(self, work: Callable[[Heartbeat], T], seconds: float) -> Probe[T]:
        probe = Probe(work, seconds)
        try:
            probe.thread.start()
        except RuntimeError:
            probe.problem = "the account is at its limit on processes"
            return probe
        self._running.append(probe)
        probe.thread.join(_HEAD_START_SECONDS)
        return probe

    def wait(self) -> None:
        """Until each has ended or had its time. The programs of those that are late are ended."""
        running, self._running = self._running, []
        try:
            for probe in running:
                while probe.thread.is_alive() and time.monotonic() < probe.deadline:
                    self._heartbeat.checkpoint("looking at the site")
                    probe.thread.join(0.05)
        finally:
            for probe in running:
                probe.heartbeat.cancelled = True
            end = time.monotonic() + _CLEAN_UP_SECONDS
            for probe in running:
                probe.thread.join(max(0, end - time.monotonic()))
