"""The walks and histories in the status folder, as files. Anybody in the team can add, rename or remove one."""

import contextlib
import os
import re
import time
from typing import IO, Callable, Dict, List, NamedTuple, Optional, Tuple, TypeVar

from provision.agent.failure import again_if_stale
from provision.agent.filesystem import Metadata
from provision.agent.schedules.status_dir import open_statement, opened_folder, replace_in
from provision.agent.shared_walk.area import HISTORY_SUFFIX, WALK_SUFFIX, SharedArea
from provision.agent.shared_walk.history import (
    DAY,
    KEPT_DAYS,
    History,
    Measurement,
    history_bytes,
    measurement_of,
    read_history,
    thinned,
)
from provision.agent.shared_walk.owner_lists import ListWriter
from provision.agent.shared_walk.packing import MAX_RECORD_BYTES, NewerFormat
from provision.agent.shared_walk.walk_file import MAX_FILE_BYTES, WalkHeader, file_chunks
from provision.agent.tools.walk.folders import forget_cached_names
from provision.agent.upkeep.usage_records import Usage
from provision.agent.view import user_name

T = TypeVar("T")

USEFUL_SECONDS = 2 * DAY  # an older list says too little about the present
CLOCK_SKEW_SECONDS = 3600
_NAME = re.compile(rf"\d+\.([0-9a-f]{{16}})({re.escape(WALK_SUFFIX)}|{re.escape(HISTORY_SUFFIX)})")
_LIMITS = {WALK_SUFFIX: MAX_FILE_BYTES, HISTORY_SUFFIX: MAX_RECORD_BYTES}


class PublishedFile(NamedTuple):
    name: str
    key: str
    suffix: str
    status: os.stat_result

    @property
    def owner(self) -> str:
        return user_name(self.status.st_uid)


class Refused(NamedTuple):
    file: str
    owner: str
    reason: str


def list_files(folder: int, key: Optional[str] = None) -> List[PublishedFile]:
    """Newest first. Each owner has one of a kind for an area, so that nobody's many files hide those of the others."""
    found: Dict[object, PublishedFile] = {}
    forget_cached_names(folder)
    for match in filter(None, map(_NAME.fullmatch, os.listdir(folder))):
        if key in (None, match.group(1)):
            with contextlib.suppress(OSError):
                status = os.lstat(match.group(), dir_fd=folder)
                file, slot = (
                    PublishedFile(match.group(), match.group(1), match.group(2), status),
                    (status.st_uid, match.groups()),
                )
                found[slot] = max(file, found.get(slot, file), key=lambda one: one.status.st_mtime)
    return sorted(found.values(), key=lambda file: -file.status.st_mtime)


def read_file(folder: int, file: PublishedFile, read: Callable[[IO[bytes]], T], refused: List[Refused]) -> Optional[T]:
    """None for a file that is gone, is not meant for this account, or is added to `refused`."""

    def attempt() -> T:
        with open_statement(folder, file.name, file.status, _LIMITS[file.suffix]) as opened:
            return read(opened)

    try:
        return again_if_stale(attempt)
    except (FileNotFoundError, PermissionError):
        return None
    except (OSError, ValueError) as error:
        refusal = Refused(file.name, file.owner, str(error.strerror if isinstance(error, OSError) else error))
        # An outdated walk is no loss, and in a sticky folder only its owner could remove it.
        is_outdated = file.suffix == WALK_SUFFIX and time.time() - file.status.st_mtime > USEFUL_SECONDS
        refused += [] if is_outdated or refusal in refused else [refusal]
        return None


def publish_walk(area: SharedArea, header: WalkHeader, lists: ListWriter, usage: Usage) -> None:
    with opened_folder(area.status_dir) as folder:
        replace_in(folder, area.own_file(WALK_SUFFIX), file_chunks(header, lists, usage), _for_group(area))


def extend_history(area: SharedArea, usage: Usage, now: float) -> Optional[str]:
    """Returns what was wrong with the history so far, if anything."""
    earlier, problem = own_history(area)
    if earlier is not None:
        history = History(area.key, thinned([*earlier, measurement_of(usage, now)], now))
        with opened_folder(area.status_dir) as folder:
            replace_in(folder, area.own_file(HISTORY_SUFFIX), [history_bytes(history)], _for_group(area))
    return problem


def own_history(area: SharedArea) -> Tuple[Optional[List[Measurement]], Optional[str]]:
    """With what is wrong with it. A damaged one is set aside, and one that must not be replaced gives None."""
    name = area.own_file(HISTORY_SUFFIX)
    with opened_folder(area.status_dir) as folder:
        try:
            seen = os.lstat(name, dir_fd=folder)
            with open_statement(folder, name, seen, MAX_RECORD_BYTES) as file:
                history = read_history(file)
            if seen.st_uid != os.geteuid() or history.key != area.key:
                raise ValueError("it is not this account's history of this area")
            return history.measurements, None
        except FileNotFoundError:
            return [], None
        except NewerFormat as error:
            return None, f"{name} in the status folder is not extended: {error}"
        except (PermissionError, ValueError) as error:
            os.rename(name, f"{name}.refused", src_dir_fd=folder, dst_dir_fd=folder)
            reason = error.strerror if isinstance(error, OSError) else error
            kept = f"it is kept as {name}.refused, and a new one begins"
            return [], f"{name} in the status folder is refused ({reason}); {kept}"


def _for_group(area: SharedArea) -> Metadata:
    """The status folder may be open to more people than this area is, and hand down an ACL that says so."""
    return Metadata(mode=0o640, gid=area.gid, xattrs={})


def remove_outdated(area: SharedArea) -> None:
    """Of any owner, since one who has left can't do it. Our own new file tells the file server's time."""
    with contextlib.suppress(OSError), opened_folder(area.status_dir) as folder:
        files = list_files(folder, area.key)
        now = next((file.status.st_mtime for file in files if file.status.st_uid == os.geteuid()), 0)
        for file in files:
            limit = 2 * USEFUL_SECONDS if file.suffix == WALK_SUFFIX else KEPT_DAYS * DAY
            if min(now, time.time()) - file.status.st_mtime > limit:
                with contextlib.suppress(OSError):
                    os.unlink(file.name, dir_fd=folder)
