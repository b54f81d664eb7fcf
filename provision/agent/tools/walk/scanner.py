"""One process's share of a walk: a stack of work, taken depth first, that can be split with other processes."""

import itertools
import time
from collections import deque
from typing import Any, Deque, Iterable, Iterator, List, NamedTuple, Optional, Union

from provision.agent.tools.walk.folders import Folder, joined
from provision.agent.tools.walk.job import ACT, ENTER, VISIT, Order, WalkJob
from provision.agent.tools.walk.limits import folder_budget

_BATCH_SECONDS = 0.01
_MIN_BATCH, _MAX_BATCH = 8, 1024
_SHARED_NAMES = 8192


class _Subfolder(NamedTuple):
    parent: Folder
    name: str


class _Unread(NamedTuple):
    """The part of a folder that nobody has looked at yet."""

    folder: Folder
    names: Iterator[str]


Work = Union[_Subfolder, _Unread, Order]


class Scanner:
    """Safe for several threads: whoever takes a piece of work from a deque owns it."""

    def __init__(self, job: WalkJob) -> None:
        self._job, self._opener = job, job.opener
        self._stack: Deque[Work] = deque()
        self._urgent: Deque[Work] = deque()  # acting comes before looking, or findings would pile up
        self._budget = folder_budget()
        rate = job.throttle.rate
        self._max_batch = max(1, min(_MAX_BATCH, int(rate / 10))) if rate else _MAX_BATCH
        self._batch = min(_MIN_BATCH, self._max_batch)
        self.handled = 0  # roughly, since threads may lose an update

    def __len__(self) -> int:
        return len(self._stack) + len(self._urgent)

    def add(self, orders: Iterable[Order]) -> None:
        for order in orders:
            (self._urgent if order[0] == ACT else self._stack).append(order)

    def take(self) -> Optional[Work]:
        try:
            return self._urgent.popleft() if self._urgent else self._stack.pop()
        except IndexError:
            return None

    def perform(self, work: Work, may_chdir: bool = False) -> None:
        if isinstance(work, list) and work[0] == ACT:
            self.add(self._job.act(work[1]))
            self.handled += len(work[1])
            return
        rest = self._open(work)
        if rest is None:
            return
        folder, size = rest.folder, self._batch
        has_room = len(self._opener.open_descriptors) <= self._budget
        names = self._read(rest, size if has_room else _SHARED_NAMES)
        if not has_room and size < len(names) < _SHARED_NAMES:
            self._stack.append([VISIT, folder.root, folder.path, names[size:]])
            del names[size:]
        elif len(names) >= (size if has_room else _SHARED_NAMES):
            self._stack.append(rest)
        self._job.throttle.spend(len(names))
        started = time.monotonic()
        subfolders = self._job.visit(folder, names, may_chdir)
        if len(names) >= _MIN_BATCH:
            # Small batches on a slow filesystem, so that threads share even one folder.
            fitting = int(_BATCH_SECONDS * len(names) / (time.monotonic() - started + 1e-6))
            self._batch = min(self._max_batch, max(_MIN_BATCH, fitting))
        self.handled += len(names) + 1
        if has_room:
            self._stack.extend([_Subfolder(folder, name) for name in subfolders])
        else:
            self._stack.extend([[ENTER, folder.root, folder.path_of(name)] for name in subfolders])

    def _open(self, work: Work) -> Optional[_Unread]:
        if isinstance(work, _Unread):
            return work
        try:
            if isinstance(work, _Subfolder):
                folder = self._opener.child(*work)
            elif work[0] == ENTER:
                folder = self._opener.by_path(work[1], work[2])
            else:
                return _Unread(self._opener.by_path(work[1], work[2], to_read=False), iter(work[3]))
            return _Unread(folder, self._opener.fresh_names(folder))
        except OSError as error:
            _, root, path, *_ = _order(work)
            self._job.note_error(root, path, error)
            return None

    def _read(self, rest: _Unread, count: int) -> List[str]:
        names: List[str] = []
        try:
            names.extend(itertools.islice(rest.names, count))
        except OSError as error:
            self._job.note_error(rest.folder.root, rest.folder.path, error)
        return names

    def share(self, keep_half: bool) -> List[Order]:
        """Work for another process, from the bottom of the stack, where the largest subtrees are."""
        given: List[Order] = []
        kept: List[Work] = []
        source = self._stack or self._urgent
        names_left = _SHARED_NAMES
        for index in range(min(len(source), 256)):
            try:
                work = source.popleft()
            except IndexError:
                break
            if isinstance(work, _Unread):
                names = self._read(work, names_left)
                kept += [work] if len(names) == names_left else []
                work = [VISIT, work.folder.root, work.folder.path, names]
            order: List[Any] = _order(work)
            if order[0] == VISIT:
                names_left -= len(order[3])
                half = (len(order[3]) + 1) // 2 if keep_half else 0  # or the last name would be passed back and forth
                kept += [[*order[:3], order[3][:half]]] if half else []
                given += [[*order[:3], order[3][half:]]] if order[3][half:] else []
            elif keep_half and not index % 2:
                kept.append(work)
            else:
                given.append(order)
            if names_left <= 0:
                break
        source.extendleft(reversed(kept))
        return given


def _order(work: Union[_Subfolder, Order]) -> Order:
    return [ENTER, work.parent.root, joined(work.parent.path, work.name)] if isinstance(work, _Subfolder) else work
