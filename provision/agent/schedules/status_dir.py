"""The team's status folder. Everyone can write there, so no link in it is followed and every file is checked."""

import contextlib
import functools
import hashlib
import os
import stat
import time
from typing import IO, Any, Callable, Dict, Iterable, Iterator, List, Optional

from provision.agent.failure import again_if_stale
from provision.agent.filesystem import Metadata
from provision.agent.journal.records import Record
from provision.agent.protocol import STATUS_FOLDER
from provision.agent.schedules.schedule import Schedule, dumps, loads
from provision.agent.schedules.summary import Summary, summary_of
from provision.agent.system.disk import create_file, renamed_into_place, sync_and_close
from provision.agent.view import user_name

MAX_SUMMARY_BYTES = 256 * 1024
MAX_BYTES_PER_OWNER = 4 * MAX_SUMMARY_BYTES

_CLAIM_SECONDS = 2 * 86400


@contextlib.contextmanager
def opened_folder(folder: str) -> Iterator[int]:
    """Refuses a link, with which a teammate could redirect our writes."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def make_shared_folder(folder: str) -> None:
    """Shares it with the parent folder's group. Permission syncs skip it, so its owner's job keeps it shared."""
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        if os.path.basename(folder) != STATUS_FOLDER:
            return
    above = os.stat(os.path.dirname(folder))
    with opened_folder(folder) as descriptor:
        found = os.fstat(descriptor)
        # A teammate may have renamed a private folder of ours to this name.
        is_new = not found.st_mode & 0o077 and not os.listdir(descriptor)
        if found.st_uid == os.geteuid() and (is_new or (found.st_mode & 0o020 and found.st_gid != above.st_gid)):
            with contextlib.suppress(PermissionError):
                os.fchown(descriptor, -1, above.st_gid)
            os.fchmod(descriptor, above.st_mode & 0o1007 | 0o2770)


def replace_file(path: str, data: bytes, mode: int) -> None:
    folder, name = os.path.split(path)
    with opened_folder(folder) as parent:
        replace_in(parent, name, [data], Metadata(mode=mode))


def replace_in(folder: int, name: str, chunks: Iterable[bytes], metadata: Metadata) -> None:
    staged = f".{name}.{os.urandom(4).hex()}"  # random, so that no teammate can take the name first
    with renamed_into_place(folder, staged, name):
        sync_and_close(create_file(staged, chunks, metadata, folder))


def publish(schedule: Schedule, summary: Summary) -> None:
    path = schedule.summary_file()
    if path:
        publish_file(path, dumps(summary.public().record()))


def publish_file(path: str, data: bytes) -> None:
    make_shared_folder(os.path.dirname(path))
    replace_file(path, data, 0o644)


def claimed_by_twin(schedule: Schedule, work: List[str]) -> Optional[str]:
    """Claim `work` for this job, or name the target of the same account whose job was quicker."""
    if not schedule.status_dir:
        return None
    prefix = f".claim.{os.geteuid()}."
    name = prefix + hashlib.sha1(dumps([schedule.environment.get("USER"), *work])).hexdigest()[:16]
    make_shared_folder(schedule.status_dir)
    with opened_folder(schedule.status_dir) as folder:
        for old in (old for old in os.listdir(folder) if old.startswith(prefix) and old != name):
            with contextlib.suppress(OSError):
                if time.time() - os.lstat(old, dir_fd=folder).st_mtime > _CLAIM_SECONDS:
                    os.unlink(old, dir_fd=folder)
        with contextlib.suppress(FileExistsError):
            os.symlink(schedule.target, name, dir_fd=folder)
        holder = os.readlink(name, dir_fd=folder)
        if os.lstat(name, dir_fd=folder).st_uid == os.geteuid() and holder != schedule.target:
            return holder
    return None


def _checked_summary(record: Any) -> Record:
    return summary_of(record).record()


def read_board(folder: str, suffix: str = ".json", check: Callable[[Any], Record] = _checked_summary) -> List[Record]:
    """Per file: its owner, and either its summary or why that is refused. `check` raises ValueError to refuse."""
    with opened_folder(folder) as parent:
        names = sorted(name for name in os.listdir(parent) if name.endswith(suffix) and not name.startswith("."))
        found: List[Record] = []
        spent: Dict[int, int] = {}
        for name in names:
            try:
                status = again_if_stale(functools.partial(os.lstat, name, dir_fd=parent))
            except FileNotFoundError:
                continue
            # One member's many files must not hide those of the others.
            if spent.get(status.st_uid, 0) > MAX_BYTES_PER_OWNER:
                continue
            spent[status.st_uid] = spent.get(status.st_uid, 0) + max(512, min(status.st_size, MAX_SUMMARY_BYTES))
            about: Record = {"file": name, "owner": user_name(status.st_uid), "written": status.st_mtime}
            try:
                about["summary"] = check(again_if_stale(functools.partial(_read, parent, name, status)))
            except (OSError, ValueError) as error:
                about["refused"] = error.strerror if isinstance(error, OSError) else str(error)
            found.append(about)
        return found


def _read(parent: int, name: str, seen: os.stat_result) -> Any:
    with open_statement(parent, name, seen, MAX_SUMMARY_BYTES) as file:
        try:
            return loads(file.read(MAX_SUMMARY_BYTES))
        except (ValueError, RecursionError):
            raise ValueError("it is not a summary") from None


@contextlib.contextmanager
def open_statement(parent: int, name: str, seen: os.stat_result, max_bytes: int) -> Iterator[IO[bytes]]:
    """A file that only the owner in `seen` can have written. Raises ValueError, with the reason, for any other."""
    if not stat.S_ISREG(seen.st_mode):
        raise ValueError("it is not a regular file")
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_uid != seen.st_uid:
            raise ValueError("it was swapped while it was read")
        if status.st_mode & 0o022:
            raise ValueError("others can write it")
        if status.st_size > max_bytes:
            raise ValueError("it is too large")
        yield file
