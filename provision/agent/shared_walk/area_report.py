"""What `status` gets to know about an area, from its newest walk and its history. Paths are relative to the area."""

from typing import Dict, List, NamedTuple, Optional

from provision.agent.upkeep.usage_records import Candidates, FolderUsage, OwnerUsage


class Grown(NamedTuple):
    """By how much a folder, or what one person owns, has grown. One of the two numbers may be negative."""

    name: str
    bytes: int
    inodes: int
    is_new: bool
    is_rest: bool  # the numbers leave out its subfolders that are listed too


class Growth(NamedTuple):
    since: float  # the walk that it is compared with
    bytes: int  # negative if the area has shrunk
    inodes: int
    folders: List[Grown]  # the few that explain it, largest first
    owners: List[Grown]  # all whose usage has changed, largest growth first


class DayUsage(NamedTuple):
    time: float
    bytes: int
    inodes: int
    owners: Dict[str, int]  # bytes; empty for the days of which only totals are kept


class Forecast(NamedTuple):
    path: str
    unit: str  # bytes or inodes
    limit: int
    used: int
    per_day: Optional[float]  # None until there is an earlier walk to compare with
    reached: Optional[float]  # when; None if it is over its limit already, or would not reach it within a year
    is_filesystem: bool  # the limit is what it uses and what is free, not one of disk_limits


class WrongFolder(NamedTuple):
    """One person's wrong entries in one top folder."""

    owner: str
    folder: str  # "." for those directly in the area
    entries: int
    example: str


class Remaining(NamedTuple):
    """What somebody who has left still owns."""

    owner: str
    bytes: int
    inodes: int
    wrong: int
    entries: List[str]  # wrong ones; there may be fewer than `wrong`
    folders: List[str]  # closed ones, and those with too many wrong entries to list
    largest: List[FolderUsage]  # folders of theirs, wrong or not


class AreaReport(NamedTuple):
    key: str  # the same for all who see this storage
    path: str
    walked_by: str  # a login
    time: float
    bytes: int
    inodes: int
    closed: int  # folders that the group can't list, whose contents are not counted
    folders: List[FolderUsage]  # as in Usage. A folder's parent may be missing, and children need not add up to it
    owners: List[OwnerUsage]
    since_yesterday: Optional[Growth]
    since_last_week: Optional[Growth]
    history: List[DayUsage]  # oldest first, for up to a year
    forecasts: List[Forecast]
    candidates: Candidates
    wrong: List[WrongFolder]
    left: List[Remaining]
