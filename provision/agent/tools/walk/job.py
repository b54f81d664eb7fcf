"""What a walk does with its entries. Every process that takes part builds its own WalkJob from the same plain data."""

import threading
import time
from typing import Any, List

from provision.agent.tools.walk.folders import Folder, Opener, is_gone
from provision.agent.tools.walk.tally import Tally

# Work as it is sent between processes: [ENTER, root, path], [VISIT, root, path, names] or [ACT, items].
ENTER, VISIT, ACT = "enter", "visit", "act"
Order = List[Any]


class Throttle:
    def __init__(self, rate: float) -> None:
        """`rate` is in entries per second; 0 means any."""
        self.rate = rate
        self._free_at = 0.0
        self._lock = threading.Lock()

    def spend(self, entries: int) -> None:
        if self.rate:
            with self._lock:
                now = time.monotonic()
                self._free_at = max(self._free_at, now - 0.05) + entries / self.rate
                wait = self._free_at - now
            time.sleep(max(0.0, wait))


class WalkJob:
    """Its methods run in several threads at once. Its file and what that imports are sent to each worker."""

    def __init__(self, plan: Any, opener: Opener, tally: Tally, throttle: Throttle) -> None:
        self.opener, self.tally, self.throttle = opener, tally, throttle

    def visit(self, folder: Folder, names: List[str], may_chdir: bool) -> List[str]:
        """Look at some of a folder's entries, and return the names of the folders to enter.

        With `may_chdir`, nothing else in this process needs the working directory.
        """
        raise NotImplementedError

    def act(self, items: List[Any]) -> List[Order]:
        """Carry out the coordinator's ACT orders. Returns any further work."""
        raise NotImplementedError

    def note_error(self, root: int, path: str, error: OSError) -> None:
        if not path and is_gone(error):
            self.tally.note("lost", self.opener.full_path(root, path), error.strerror or "")
            return
        key = "skipped:vanished" if is_gone(error) else "unreadable"
        self.tally.note(key, self.opener.full_path(root, path), "vanished" if is_gone(error) else error.strerror or "")
