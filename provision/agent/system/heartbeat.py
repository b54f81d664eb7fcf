"""Records the working thread's progress, and stops it on a timeout or a cancellation."""

import contextlib
import os
import threading
import time
from typing import Any, Callable, Dict, Iterable, Iterator, List, Optional

from provision.agent.failure import Cancelled
from provision.agent.protocol import ENDLESS_PATTERN


class TimedOut(BaseException):
    """The task's time is up. Not an Exception, so that no `except Failure` can swallow it."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.message = message
        self.fields: Dict[str, Any] = {"timedout": {"period": seconds}}


class Heartbeat:
    def __init__(self, show: Callable[[str], None] = lambda text: None) -> None:
        self.show = show  # puts a line of progress on the user's screen
        self.ticks = 0
        self.doing = ""
        self.cancelled = False
        self.on_beat: List[Callable[[], None]] = []
        self._deadline: Optional[float] = None
        self._allowed = 0.0
        self._is_shielded = False
        self._reader: Optional[int] = None
        self.computing_since: Optional[int] = None  # the tick since which the work has only used the CPU

    @property
    def is_computing(self) -> bool:
        return self.computing_since == self.ticks

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Within this, each of this thread's ticks is a checkpoint."""
        self._reader = threading.get_ident()
        try:
            yield
        finally:
            self._reader = None

    @contextlib.contextmanager
    def shielded(self) -> Iterator[None]:
        """Within this, nothing stops the work."""
        self._is_shielded = True
        try:
            yield
        finally:
            self._is_shielded = False

    def allow(self, seconds: float) -> None:
        """Start a task's time limit; 0 means none."""
        self._allowed = seconds
        self._deadline = time.monotonic() + seconds if seconds else None

    def tick(self, doing: str) -> None:
        """Note progress without stopping, so that clean-up code can call it too."""
        self.ticks += 1
        self.doing = doing
        if self._reader == threading.get_ident():
            self.stop_if_due()

    def checkpoint(self, doing: str) -> None:
        """Note progress at a point where it is safe to stop."""
        self.tick(doing)
        self.stop_if_due()

    def checked(self, chunks: Iterable[bytes], doing: str) -> Iterator[bytes]:
        """The same chunks, with a checkpoint before each."""
        for chunk in chunks:
            self.checkpoint(doing)
            yield chunk

    def stop_if_due(self) -> None:
        if self._is_shielded:
            return
        if self.cancelled:
            raise Cancelled()
        if self._deadline is not None and time.monotonic() > self._deadline:
            self._deadline = None
            cause = f"; {ENDLESS_PATTERN}" if self.is_computing else ""
            raise TimedOut(f"the task timed out after {self._allowed:g} s{cause}", self._allowed)

    def sleep(self, seconds: float, reason: str, before_retry: bool = False) -> None:
        if before_retry:
            self.show(reason)
            seconds *= 1 + os.urandom(1)[0] / 512  # so that many targets don't all retry at once
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.checkpoint(reason)
            time.sleep(max(0, min(0.05, end - time.monotonic())))
