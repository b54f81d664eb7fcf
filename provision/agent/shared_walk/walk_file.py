"""The file in which a walker publishes what it found. docs/developers/formats.md describes it."""

import os
import struct
import zlib
from typing import IO, Dict, Iterator, List, NamedTuple

from provision.agent.shared_walk.area_report import WrongFolder
from provision.agent.shared_walk.owner_lists import EVERYONE, ListWriter, OwnerList, read_list
from provision.agent.shared_walk.packing import (
    DAMAGED,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    encoded,
    first_line,
    is_relative_path,
    read_first_line,
    unpack,
)
from provision.agent.upkeep.usage_records import Usage
from provision.agent.view import user_name

MAX_FILE_BYTES = 64 * 1024 * 1024
_MAX_BLOCK_BYTES = 16 * 1024 * 1024
_KIND = "walk"
_END = struct.Struct("<I")  # the size of the header, which is the last block


class WalkHeader(NamedTuple):
    key: str
    rules: str
    root: str  # as the walker sees it
    inode: int
    started: float
    ended: float
    scanned: int
    foreign: Dict[str, int]  # wrong entries, by owner
    wrong: List[WrongFolder]
    has_all_owners: bool
    lists: Dict[str, List[int]]  # by owner: the offset and size of a block
    usage: List[int]


def file_chunks(header: WalkHeader, lists: ListWriter, usage: Usage) -> Iterator[bytes]:
    """Fills in the header's `lists` and `usage`."""
    offset, places = len(first_line(_KIND)), {}
    yield first_line(_KIND)
    for uid, block in lists.blocks():
        places["" if uid == EVERYONE else user_name(uid)] = [offset, len(block)]
        offset += len(block)
        yield block
    block = zlib.compress(_fitted(usage), 3)
    last = zlib.compress(encoded(header._replace(lists=places, usage=[offset, len(block)])))
    yield block + last + _END.pack(len(last))


def _fitted(usage: Usage) -> bytes:
    """Only a tree with very long names is too large. Its levels then no longer count as complete."""
    data = encoded(usage)
    while len(data) > MAX_RECORD_BYTES and len(usage.folders) > 1:
        measured = [one._replace(owners=one.owners[:1000], subfolders=[]) for one in usage.measured]
        usage = usage._replace(folders=usage.folders[: len(usage.folders) // 2], measured=measured)
        data = encoded(usage)
    return data


class WalkFile:
    """It is only its owner's word. All methods raise ValueError, with the reason, for a file that is refused."""

    def __init__(self, file: IO[bytes]) -> None:
        status = os.fstat(file.fileno())
        self._file, self.walker = file, user_name(status.st_uid)
        read_first_line(file, _KIND)
        end = status.st_size - _END.size
        [size] = _END.unpack(self._block([end, _END.size]))
        self.header = unpack(WalkHeader, self._block([end - size, size]))
        folders = [path for row in self.header.wrong for path in (row.folder, row.example) if path != "."]
        if self.header.started > self.header.ended or not all(map(is_relative_path, folders)):
            raise ValueError(DAMAGED)

    def _block(self, place: List[int]) -> bytes:
        if len(place) != 2 or min(place) < 0 or place[0] > MAX_FILE_BYTES:
            raise ValueError(DAMAGED)
        if place[1] > _MAX_BLOCK_BYTES:
            raise ValueError(TOO_LARGE)
        block = os.pread(self._file.fileno(), place[1], place[0])
        if len(block) < place[1]:
            raise ValueError(DAMAGED)
        return block

    def list_of(self, owner: str) -> OwnerList:
        if owner in self.header.lists:
            return read_list(self._block(self.header.lists[owner]))
        return OwnerList([], [], [] if self.header.has_all_owners else [""], [])

    def work_of(self, member: str) -> OwnerList:
        """Their own list, and the folders that everyone has to try."""
        own, shared = self.list_of(member), self.list_of("").trees if "" in self.header.lists else []
        return own._replace(trees=own.trees + shared)

    def usage(self) -> Usage:
        usage = unpack(Usage, self._block(self.header.usage))
        if not (usage.folders and usage.measured) or usage.folders[0].path or usage.measured[0].path:
            raise ValueError(DAMAGED)
        return usage
