"""How much the journal may hold: what one run can add, and which runs are dropped."""

import errno
import os
from typing import Callable, Iterable, List, NamedTuple, Optional, Set, Tuple

_MB = 1024 * 1024

KEEP_DAYS = 90
KEEP_BYTES = 256 * _MB
KEEP_RUNS = 200  # this many scheduled runs, and this many others
RECENT_DAYS = 7  # until then, no run is dropped to make room
RUN_BYTES = 100 * _MB
SMALL_BYTES = 1 * _MB
RESERVE_BYTES = 4 * _MB  # reserved for a run's small changes
HEADROOM_BYTES = 8 * _MB  # large changes must leave this much of a quota free

_UNCOUNTED_BYTES = 64 * 1024  # most runs stay below this, and never ask for the free space


class OverBudget(Exception):
    """Its text says why no copy is kept."""


class StoredSize(NamedTuple):
    """The size of one run, with all its parts."""

    run: str
    size: int
    days: float  # since it last wrote
    is_scheduled: bool
    may_be_running: bool


def free_bytes(path: str) -> Optional[int]:
    """Free space where `path` is or will be, or None if unknown. Most filesystems ignore quotas here."""
    while not os.path.exists(path):
        path = os.path.dirname(path)
    space = os.statvfs(path)
    return space.f_bavail * space.f_frsize if space.f_blocks else None


class Budget:
    """What one run may still add."""

    def __init__(self, state_dir: str, others: Callable[[], Iterable[StoredSize]]) -> None:
        self._state_dir, self._others = state_dir, others
        self._small = self._large = self._unprobed = 0
        self._free: List[Optional[int]] = []  # once it is known
        self._limit: Optional[Tuple[int, str]] = None

    def take(self, size: int, is_removal: bool = False) -> bool:
        """True if it counts as large. A small change that has no room raises OSError, and a large one OverBudget."""
        if size <= SMALL_BYTES and self._small + size <= (RESERVE_BYTES // 2 if is_removal else RESERVE_BYTES):
            free = self._free_at_first() if self._small + size > _UNCOUNTED_BYTES else None
            if free is not None and self._small + size > free // 2:
                raise OSError(errno.ENOSPC, "it would take over half of the free space", self._state_dir)
            self._small += size
            return False
        limit, reason = self._limit = self._limit or min(self._limits())
        if self._large + size > limit:
            raise OverBudget(reason)
        self._large += size
        self._unprobed += size
        return True

    def recount(self, size: int, stored: int) -> None:
        """After `take(size)`. `stored` is what the run holds, with the parts of other targets that share this home."""
        assert self._limit
        self._large = max(self._large - size, stored - self._small)
        if self._large + size > self._limit[0]:
            raise OverBudget(self._limit[1])
        self._large += size

    def is_probe_due(self) -> bool:
        """Only writing tells how much of a quota is left."""
        is_due = self._unprobed > SMALL_BYTES
        self._unprobed *= not is_due
        return is_due

    def found_no_room(self, size: int, reason: str) -> None:
        """So that the next changes don't fill the home again to find that out."""
        self._large -= size
        self._limit = (self._large + (size // 2 if size > SMALL_BYTES else 0), reason)

    def _free_at_first(self) -> Optional[int]:
        self._free = self._free or [free_bytes(self._state_dir)]
        return self._free[0]

    def _limits(self) -> Iterable[Tuple[int, str]]:
        yield RUN_BYTES, f"one run keeps at most {RUN_BYTES // _MB} MB for undo"
        recent = sum(other.size for other in self._others() if other.days <= RECENT_DAYS)
        if recent:
            held = f"the runs of the last {RECENT_DAYS} days hold {recent // _MB} MB"
            yield KEEP_BYTES - recent, f"{held} of the {KEEP_BYTES // _MB} MB that are kept for undo"
        free = self._free_at_first()
        if free is not None:
            yield free // 10, f"one run takes at most a tenth of the {free // _MB:,} MB free in {self._state_dir}"


def to_drop(runs: List[StoredSize]) -> Set[str]:
    """`runs` has the newest first."""
    dropped = {run.run for run in runs if run.days > KEEP_DAYS}
    for is_scheduled in (False, True):
        alike = [run for run in runs if run.is_scheduled == is_scheduled]
        dropped.update(run.run for run in alike[KEEP_RUNS:] if not run.may_be_running)
    kept = [run for run in reversed(runs) if run.run not in dropped]
    excess = sum(run.size for run in kept) - KEEP_BYTES
    for run in sorted(kept, key=lambda run: run.size <= SMALL_BYTES):  # the large ones first, oldest first
        if excess > 0 and run.days > RECENT_DAYS:
            dropped.add(run.run)
            excess -= run.size
    return dropped
