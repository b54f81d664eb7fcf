"""What a walk leaves for each owner to do, in bounded space."""

import io
import itertools
import os
import zlib
from typing import Dict, Iterable, Iterator, List, NamedTuple, Set, Tuple

from provision.agent.shared_walk.packing import DAMAGED, TOO_LARGE, inflate, is_relative_path
from provision.agent.tools.walk.external_sort import SortedLines
from provision.agent.upkeep.ranking import parent_of

# The first letter of a line.
ENTRY, CLOSED, TREE, CLONE = "e", "c", "t", "g"
EVERYONE = 0xFFFFFFFF  # no account has this id; its list is part of every member's

MAX_LINES, MAX_BYTES = 100_000, 12 * 1024 * 1024  # for one owner
MAX_TOTAL_BYTES = 48 * 1024 * 1024
MAX_OWNERS = 1000
_MAX_TREES, _MAX_TREE_DEPTH, _MAX_TREE_PATH = 200, 8, 512
_ROOM_FOR_TREES = _MAX_TREES * (4 * _MAX_TREE_PATH + 2)


class OwnerList(NamedTuple):
    """Paths below the area's root, which itself is "". They are a teammate's word, and may name anything."""

    entries: List[str]  # wrong ones
    closed: List[str]  # folders that the group can't list, so that the walk stayed out
    trees: List[str]  # folders with what did not fit into the list
    clones: List[str]

    def to_walk(self) -> List[str]:
        return outermost([*self.closed, *self.trees])


def outermost(paths: Iterable[str]) -> List[str]:
    kept: List[str] = []
    for path in sorted({path and path + "/" for path in paths}):
        if not (kept and path.startswith(kept[-1])):
            kept.append(path)
    return [path[:-1] for path in kept]


def is_under(path: str, folders: Set[str]) -> bool:
    while path and path not in folders:
        path = parent_of(path)
    return path in folders


def merged(lists: List[OwnerList]) -> OwnerList:
    if len(lists) == 1:
        return lists[0]
    return OwnerList(*(sorted({path for one in lists for path in one[field]}) for field in range(4)))


def read_list(block: bytes) -> OwnerList:
    """Raises ValueError, with the reason."""
    data = inflate(block, MAX_BYTES + _ROOM_FOR_TREES)
    if data.count(b"\n") > MAX_LINES + _MAX_TREES:
        raise ValueError(TOO_LARGE)
    paths: Dict[str, List[str]] = {ENTRY: [], CLOSED: [], TREE: [], CLONE: []}
    for line in map(os.fsdecode, io.BytesIO(data)):
        path = line[1:-1].replace("\0", "\n")
        if line[:1] not in paths or not is_relative_path(path):
            raise ValueError(DAMAGED)
        paths[line[0]].append(path)
    return OwnerList(paths[ENTRY], paths[CLOSED], paths[TREE], paths[CLONE])


def _line(kind: str, path: str) -> bytes:
    """No name can hold a NUL, so that stands for a line break."""
    return os.fsencode(f"{kind}{path}").replace(b"\n", b"\0") + b"\n"


class _Room:
    """What one owner has used, and the folders that stand for the rest."""

    def __init__(self) -> None:
        self.lines = self.bytes = 0
        self.trees: Set[str] = set()
        self._depth = _MAX_TREE_DEPTH

    def overflow(self, path: str) -> None:
        self.trees.add(self._shortened(path))
        while len(self.trees) > _MAX_TREES:
            self._depth -= 1
            self.trees = set(map(self._shortened, self.trees))

    def _shortened(self, path: str) -> str:
        path = "/".join(path.split("/", self._depth)[: self._depth])
        return path if len(path) <= _MAX_TREE_PATH else parent_of(path[:_MAX_TREE_PATH])


class ListWriter:
    def __init__(self) -> None:
        self._lines, self._bytes = SortedLines(), 0
        self._rooms: Dict[int, _Room] = {}
        self.has_all_owners = True

    def add(self, uid: int, kind: str, path: str) -> None:
        room = self._rooms.get(uid)
        if room is None:
            if len(self._rooms) >= MAX_OWNERS:
                self.has_all_owners = False
                return
            room = self._rooms[uid] = _Room()
        line = _line(kind, path) if room.lines < MAX_LINES else b""
        if line and room.bytes + len(line) <= MAX_BYTES and self._bytes + len(line) <= MAX_TOTAL_BYTES:
            room.lines, room.bytes, self._bytes = room.lines + 1, room.bytes + len(line), self._bytes + len(line)
            self._lines.add(b"%08x" % uid + line)
        else:
            room.overflow((parent_of(path) or path) if kind == ENTRY else path)

    def blocks(self) -> Iterator[Tuple[int, bytes]]:
        """Each owner's list, compressed."""
        for uid, room in self._rooms.items():
            for path in outermost(room.trees):
                self._lines.add(b"%08x" % uid + _line(TREE, path))
        for owner, lines in itertools.groupby(self._lines.drain(), lambda line: line[:8]):
            packer = zlib.compressobj(3)
            start = b"".join(filter(None, (packer.compress(line[8:]) for line in lines)))
            yield int(owner, 16), start + packer.flush()
