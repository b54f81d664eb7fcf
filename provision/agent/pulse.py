"""The working thread's signs of life, and the place where it learns that it should stop."""

import contextlib
import time
from typing import Callable, Iterator, List, Optional

from provision.agent.failure import Cancelled, Failure


class Pulse:
    def __init__(self, show: Callable[[str], None] = lambda text: None) -> None:
        self.show = show  # puts a line of progress on the operator's screen
        self.ticks = 0
        self.doing = ""
        self.cancelled = False
        self.on_beat: List[Callable[[], None]] = []
        self._deadline: Optional[float] = None
        self._allowed = 0.0
        self._is_shielded = False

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
        """Note progress, which cleaning up may also do."""
        self.ticks += 1
        self.doing = doing

    def checkpoint(self, doing: str) -> None:
        """Note progress at a point where it is safe to stop."""
        self.tick(doing)
        if self._is_shielded:
            return
        if self.cancelled:
            raise Cancelled()
        if self._deadline is not None and time.monotonic() > self._deadline:
            self._deadline = None
            raise Failure(f"the task timed out after {self._allowed:g} s", timedout={"period": self._allowed})
