"""Lets a time limit or a lost link stop work that never reaches a checkpoint."""

import contextlib
import signal
import time
from typing import Iterator, Optional

from provision.agent.system.heartbeat import Heartbeat

_CPU_SECONDS = 0.25


class CpuTimer:
    """Interrupts a task that only computes, as a regular expression may for ever. `re` lets signal handlers run.

    It counts CPU time, so it leaves waits alone, and an ordinary run ends before it first fires.
    """

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat, self._is_in_task = heartbeat, False
        self._ticks: Optional[int] = None
        signal.signal(signal.SIGVTALRM, self._fire)
        signal.siginterrupt(signal.SIGVTALRM, False)
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS, _CPU_SECONDS)

    @contextlib.contextmanager
    def in_task(self) -> Iterator[None]:
        self._is_in_task = True
        try:
            yield
        finally:
            self._is_in_task = False

    def _fire(self, number: int, frame: object) -> None:
        heartbeat = self._heartbeat
        # Work on files ticks all the time, so a write is never interrupted.
        if self._is_in_task and self._ticks == heartbeat.ticks:
            heartbeat.computing_since = heartbeat.ticks
            time.sleep(0.002)  # for the link's threads, which could not get the GIL
            self._ticks = None
            heartbeat.stop_if_due()
        self._ticks = heartbeat.ticks
