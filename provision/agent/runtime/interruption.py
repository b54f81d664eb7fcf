"""Lets a time limit or a lost link stop work that never reaches a checkpoint."""

import contextlib
import signal
import time
from typing import Any, Callable, Iterator, Optional

from provision.agent.steps import Steps
from provision.agent.system.heartbeat import Heartbeat, TimedOut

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


def stoppable(steps: Steps, heartbeat: Heartbeat) -> Steps:
    """The same steps. Between them a module only reads, so there every tick is a safe place to stop."""
    resume: Callable[[Any], Any] = steps.send
    outcome: Any = None
    with contextlib.closing(steps):
        while True:
            with heartbeat.reading():
                try:
                    step = resume(outcome)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
            try:
                resume, outcome = steps.send, (yield step)
            except (Exception, TimedOut) as error:
                resume, outcome = steps.throw, error
