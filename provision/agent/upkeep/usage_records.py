"""What a walk measures. Paths are relative to the area, which itself is "". Bytes are those on disk."""

from typing import List, NamedTuple

UNTOUCHED_DAYS = 90


class FolderUsage(NamedTuple):
    """A folder with all that is below it."""

    path: str
    owner: str  # of the folder itself
    bytes: int
    inodes: int
    changed: float  # the latest modification time
    read: float  # the latest access time of a file; 0 if it has none


class FileUsage(NamedTuple):
    path: str
    owner: str
    bytes: int
    changed: float


class OwnerUsage(NamedTuple):
    owner: str
    bytes: int
    inodes: int


class Candidates(NamedTuple):
    """What might go. Each list has its best first."""

    largest_files: List[FileUsage]
    untouched: List[FolderUsage]  # nothing in them has changed for UNTOUCHED_DAYS
    caches: List[FolderUsage]
    cache_count: int  # these three are of all caches, listed or not
    cache_bytes: int
    cache_inodes: int
    most_inodes: List[FolderUsage]


class Measured(NamedTuple):
    """The area, or a folder in it that has a limit."""

    path: str
    owners: List[OwnerUsage]  # largest first
    subfolders: List[int]  # how many there are at each level below it, for the levels whose largest are all listed


class Usage(NamedTuple):
    folders: List[FolderUsage]  # the area first, and then its largest folders by bytes and by inodes
    measured: List[Measured]  # the area first
    candidates: Candidates
    closed: int  # folders that the group can't list, whose contents are not counted
    mounts: int
    free_bytes: int  # on the filesystem; -1 if it doesn't say
    free_inodes: int
    unmeasured: List[str] = []  # noqa: RUF012 - those of `measured` that are closed, or lie in a closed folder
