"""The journal on disk: one private folder per run, numbered in order. docs/developers/formats.md describes it."""

import base64
import contextlib
import errno
import json
import os
import re
import time
from typing import Any, Callable, Dict, Iterator, List, Optional, Set, Tuple

from provision.agent.content import CHUNK_BYTES, Content
from provision.agent.failure import GONE, Failure, ignoring
from provision.agent.filesystem import FileSystem, Metadata
from provision.agent.journal.records import Record, is_header, is_record
from provision.agent.journal.retention import HEADROOM_BYTES, Budget, StoredSize, to_drop
from provision.agent.protocol import Settings
from provision.agent.system.disk import Disk, write_all
from provision.agent.system.locks import process_mark

FORMAT = 1
LEFTOVERS = "leftovers"  # a folder beside `runs`

_INLINE_BYTES = 32 * 1024  # smaller files go into the log itself, which saves an inode and a sync
_LOG, _UNDONE, _LEFT = "log.jsonl", "undone", "left"
_PRIVATE = Metadata(mode=0o600)
_SCHEDULED = re.compile(r"schedule \S+")


class StoredRun:
    """What one target did in one run."""

    def __init__(self, folder: str, header: Record) -> None:
        self.folder = folder
        self.header = header
        self.id = str(header.get("run"))

    @property
    def is_scheduled(self) -> bool:
        return bool(_SCHEDULED.fullmatch(self.header.get("playbook", "")))

    @property
    def undone(self) -> bool:
        return _UNDONE in self._marks()

    @property
    def wholly_undone(self) -> bool:
        return self._marks() & {_UNDONE, _LEFT} == {_UNDONE}

    def _marks(self) -> Set[str]:
        """Lists the folder, because an NFS client may still cache a name as missing after another machine's undo."""
        with ignoring(GONE):
            return set(os.listdir(self.folder))
        return set()

    def mark_undone(self, left_something: bool) -> None:
        for name in (_LEFT, _UNDONE) if left_something else (_UNDONE,):
            os.close(os.open(os.path.join(self.folder, name), os.O_CREAT | os.O_WRONLY, 0o600))
        if not left_something:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self.folder, _LEFT))

    @property
    def finished(self) -> bool:
        with open(os.path.join(self.folder, _LOG), "rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - 100))
            return b'\n{"type": "end"' in log.read()

    @property
    def living_agent(self) -> Optional[int]:
        """The process that is still writing this part, if that is on this machine."""
        pid = self.header.get("pid")
        is_alive = isinstance(pid, int) and process_mark(pid) == (self.header.get("process") or None)
        return pid if is_alive and not self.finished else None

    def records(self) -> List[Record]:
        if "format" not in self.header:
            raise self._damaged(1)
        if self.header["format"] != FORMAT:
            raise Failure(
                f"{self.folder} has journal format {self.header.get('format')}, and this version reads {FORMAT}; "
                "upgrade provision"
            )
        records = []
        files: Set[str] = set()  # those that an `edited` record may follow
        with open(os.path.join(self.folder, _LOG), "rb") as log:
            log.readline()
            # A line without its end was cut short by a crash, before the change that it announced.
            for number, line in enumerate((line for line in log if line.endswith(b"\n")), 2):
                record = _parse(line)
                if not is_record(record) or (record["type"] == "edited" and record["path"] not in files):
                    raise self._damaged(number)
                if record["type"] == "change":
                    (files.add if "sha1" in (record["after"] or {}) else files.discard)(record["path"])
                records.append(record)
        return records

    def _damaged(self, line: int) -> Failure:
        return Failure(f"{self.folder}/{_LOG}:{line}: the journal is damaged; move that folder away to go on")

    def content(self, snapshot: Record, files: FileSystem) -> Content:
        if "data" in snapshot:
            return Content.of(base64.b64decode(snapshot["data"]))
        return files.content(os.path.join(self.folder, snapshot["blob"]))


def _parse(line: bytes) -> Any:
    """None if it is not JSON."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(os.fsdecode(line))
    return None


def _line(record: Record) -> bytes:
    # Names are stored as their bytes, so a journal means the same in every locale.
    return os.fsencode(json.dumps(record, ensure_ascii=False)) + b"\n"


def _numbers(runs_folder: str) -> List[int]:
    try:
        return sorted(int(name) for name in os.listdir(runs_folder) if name and not name.strip("0123456789"))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _folder(runs_folder: str, number: int) -> str:
    return os.path.join(runs_folder, f"{number:08d}")


def stored_runs(state_dir: str) -> List[StoredRun]:
    """Oldest first, by sequence: clocks differ between login nodes."""
    return list(newest_first(state_dir))[::-1]


def newest_first(state_dir: str) -> Iterator[StoredRun]:
    runs_folder = os.path.join(state_dir, "runs")
    numbers = _numbers(runs_folder)
    if numbers:
        require_private(runs_folder)
    yield from filter(None, (_stored(_folder(runs_folder, number)) for number in reversed(numbers)))


def _stored(folder: str) -> Optional[StoredRun]:
    """None if the run made its folder but wrote no header."""
    line = b""
    with ignoring((*GONE, errno.ENOTDIR)), open(os.path.join(folder, _LOG), "rb") as log:
        line = log.readline()
    if not line.endswith(b"\n"):
        return None
    header = _parse(line)
    # A damaged one is still listed, or undo would skip it and undo an older run.
    return StoredRun(folder, header if is_header(header) else {"run": os.path.basename(folder), "playbook": ""})


def _sizes(runs_folder: str, now: float) -> Tuple[List[StoredSize], Dict[str, List[str]]]:
    """Newest first, and each run's folders. Targets that share this home each write a part."""
    sizes: Dict[str, StoredSize] = {}
    folders: Dict[str, List[str]] = {}
    for folder in (_folder(runs_folder, number) for number in reversed(_numbers(runs_folder))):
        with ignoring(GONE):
            part = _stored(folder)
            files = [os.lstat(os.path.join(folder, name)) for name in os.listdir(folder)]
            days = (now - max(found.st_mtime for found in [*files, os.lstat(folder)])) / 86400
            run = part.id if part else folder
            known = sizes.get(run, StoredSize(run, 0, days, bool(part and part.is_scheduled), False))
            sizes[run] = known._replace(
                size=known.size + sum(found.st_size for found in files),
                days=min(known.days, days),
                may_be_running=known.may_be_running or (days <= 1 and not (part and part.finished)),
            )
            folders.setdefault(run, []).append(folder)
    return list(sizes.values()), folders


def require_private(runs_folder: str) -> None:
    """Whoever can write the journal can make undo write anything."""
    found = os.lstat(runs_folder)
    if found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise Failure(f"the journal {runs_folder} is not private to this account; chmod it to 700, or set state_dir")


class JournalMemory:
    """What a run remembers of its records."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.written: Dict[str, str] = {}  # by path: the hash that this run wrote, if it has the old state
        self.linked: Set[Tuple[int, int]] = set()  # inodes that had several names, and still have one
        self.unwritten: List[Record] = []  # records that could not be written yet
        self.changed_hard_links: Dict[
            Tuple[int, int], Set[str]
        ] = {}  # hard links whose attributes we set: names by inode


class Journal:
    """The current run's folder, made when the first record is written."""

    def __init__(self, state_dir: str, settings: Settings, disk: Disk) -> None:
        self.state_dir = state_dir
        self._settings = settings
        self._disk = disk
        self.folder: Optional[str] = None
        self._size = self._header_size = 0
        self._blobs: List[str] = []
        self._only_commands = True
        self.memory = JournalMemory(Budget(state_dir, self._other_runs))

    def sequel(self) -> "Journal":
        """The journal for the next part of the same run."""
        sequel = Journal(self.state_dir, self._settings, self._disk)
        sequel.memory.budget = self.memory.budget
        return sequel

    def _other_runs(self) -> List[StoredSize]:
        sizes, _ = _sizes(os.path.join(self.state_dir, "runs"), time.time())
        return [size for size in sizes if size.run != self._settings.run]

    @contextlib.contextmanager
    def _large_copy(self, size: int) -> Iterator[None]:
        """Wraps storing `size` bytes. It takes a lock, because targets that share this home share the budget."""
        runs_folder = os.path.dirname(self._open())
        with self._disk.locked(runs_folder):
            sizes, _ = _sizes(runs_folder, time.time())
            self.memory.budget.recount(size, sum(run.size for run in sizes if run.run == self._settings.run))
            yield
            self._require_headroom()

    def _open(self) -> str:
        if self.folder:
            return self.folder
        runs_folder = os.path.join(os.path.realpath(self.state_dir), "runs")
        with contextlib.suppress(FileExistsError):
            os.mkdir(runs_folder, 0o700)
        require_private(runs_folder)
        number = max(_numbers(runs_folder), default=0)
        while self.folder is None:
            number += 1
            with contextlib.suppress(FileExistsError):
                os.mkdir(_folder(runs_folder, number), 0o700)
                self.folder = _folder(runs_folder, number)
        run, target, playbook = self._settings.run, self._settings.target, self._settings.playbook
        header = {"format": FORMAT, "run": run, "target": target, "playbook": playbook, "time": time.time()}
        try:
            self._write([{**header, "pid": os.getpid(), "process": process_mark(os.getpid())}], sync=False)
        except OSError:
            self._discard()
            raise
        self._header_size = self._size
        return self.folder

    def keep(self, content: Content) -> Record:
        """Store a file's bytes, and return the snapshot fields that find them again."""
        if content.size <= _INLINE_BYTES:
            data = content.read()
            return {"sha1": Content.of(data).sha1, "data": base64.b64encode(data).decode("ascii")}
        blob = os.path.join(self._open(), str(len(self._blobs)))
        self._disk.write_file(blob, content, _PRIVATE)
        self._blobs.append(blob)
        return {"sha1": self._disk.content(blob).sha1, "blob": os.path.basename(blob)}

    def _require_headroom(self) -> None:
        """Raises OSError if what was just kept has nearly used up a quota."""
        probe, noise = os.path.join(self._open(), "headroom"), os.urandom(CHUNK_BYTES)  # zeros may be compressed away
        content = Content(HEADROOM_BYTES, lambda: [noise] * (HEADROOM_BYTES // len(noise)))
        self._disk.write_file(probe, content, _PRIVATE)
        self._disk.remove(probe)

    def append(self, make_records: Callable[[], List[Record]], large_size: int = 0) -> None:
        """Writes the records. Also syncs them, unless they only describe new entries.

        `large_size` is what they took of the budget for large changes.
        """
        is_checked = large_size and self.memory.budget.is_probe_due()
        with self.tentative(), self._large_copy(large_size) if is_checked else contextlib.ExitStack():
            records = make_records()
            self._open()
            self._write(records, sync=any(record.get("before", True) for record in records))
            self._only_commands &= all(record["type"] in ("command", "became") for record in records)

    def _write(self, records: List[Record], sync: bool = True) -> None:
        assert self.folder
        data = b"".join(map(_line, records))
        descriptor = os.open(os.path.join(self.folder, _LOG), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            if os.fstat(descriptor).st_size != self._size:  # after a write that failed
                os.ftruncate(descriptor, self._size)
            os.lseek(descriptor, self._size, os.SEEK_SET)
            write_all(descriptor, data)
            if sync:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        self._size += len(data)

    @contextlib.contextmanager
    def tentative(self) -> Iterator[None]:
        """Removes the records written in this block if it fails, because the change then did not happen."""
        size, blobs, only_commands = self._size, len(self._blobs), self._only_commands
        try:
            yield
        except BaseException:
            self._size, self._only_commands = max(size, self._header_size), only_commands
            with contextlib.suppress(OSError):
                if self.folder:
                    os.truncate(os.path.join(self.folder, _LOG), self._size)
                while len(self._blobs) > blobs:
                    os.unlink(self._blobs.pop())
            raise

    def close(self, outcome: str, changed: bool) -> bool:
        """End the run, and say whether there is something to undo."""
        if self.folder is None:
            return False
        if self._size == self._header_size or (self._only_commands and not changed):
            self._discard()
            return False
        with contextlib.suppress(OSError):
            # An undo from another machine took this run for a killed one, and has not seen its later changes.
            os.unlink(os.path.join(self.folder, _UNDONE))
        with contextlib.suppress(OSError):
            self._write([{"type": "end", "outcome": outcome}], sync=False)
            self._prune(os.path.dirname(self.folder))
        self.folder = None
        return True

    def _discard(self) -> None:
        if self.folder:
            with contextlib.suppress(OSError):
                self._disk.remove_tree(self.folder)
        self.folder, self._size, self._header_size = None, 0, 0

    def _prune(self, runs_folder: str) -> None:
        """Removes old runs, but never this one or one that began after it."""
        assert self.folder
        sizes, folders = _sizes(runs_folder, os.lstat(os.path.join(self.folder, _LOG)).st_mtime)
        dropped = [run for run in to_drop(sizes) - {self._settings.run} if min(folders[run]) < self.folder]
        for folder in (folder for run in dropped for folder in folders[run]):
            with ignoring(GONE):
                self._disk.remove(os.path.join(folder, _LOG))  # first, so that a kill leaves no run with parts missing
                self._disk.remove_tree(folder)


class PreviewJournal(Journal):
    """Keeps a budget as the real one does, and writes nothing."""

    def append(self, make_records: Callable[[], List[Record]], large_size: int = 0) -> None:
        pass
