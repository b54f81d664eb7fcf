"""The snapshots that a target keeps of one env: numbered files, and an index that says which are good.

Like the journal, they are provision's own state: undo neither removes a snapshot nor brings one back.
"""

import contextlib
import hashlib
import json
import os
from typing import Iterator, List, NamedTuple, Optional

from provision.agent.apply.actions import StepContext
from provision.agent.content import Content
from provision.agent.envs.archive import fingerprint, pack
from provision.agent.envs.hashes import HashCache
from provision.agent.envs.layout import names_in, read_bytes
from provision.agent.envs.model import SnapshotArchive
from provision.agent.envs.readable_part import readable_part
from provision.agent.failure import Failure
from provision.agent.filesystem import Metadata
from provision.agent.journal.report import Report
from provision.agent.system.disk import make_state_folder
from provision.agent.system.heartbeat import Heartbeat
from provision.agent.system.typed_json import Malformed, from_json, to_json
from provision.agent.view import View

FORMAT = 1
DEFAULT_KEEP = 30

SHARED_ENDING = ".history"

_INDEX, _HASHES = "index.json", "hashes"


class HistoryEntry(NamedTuple):
    number: int
    time: int
    prefix: str  # with links followed
    fingerprint: str
    good: Optional[bool] = None  # None if no check was run
    check: str = ""


class _Index(NamedTuple):
    format: int
    keep: int
    snapshots: List[HistoryEntry]  # oldest first


class _Addition(NamedTuple):
    latest: HistoryEntry
    is_new: bool
    new_index: Optional[_Index]  # None if it stays as it is
    dropped: List[str]


class SnapshotHistory:
    is_shared = False

    def __init__(self, folder: str, is_private: bool, view: View) -> None:
        self._given_folder, self._is_private, self._view = folder, is_private, view
        self.folder = view.resolve(folder)

    @classmethod
    def of(cls, name: str, store: Optional[str], view: View) -> "SnapshotHistory":
        """A link has a history of its own, which continues when it is pointed at another env."""
        name = view.resolve(name, follow=False)
        key = f"{os.path.basename(name)[:60]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}"
        return cls(os.path.join(store or os.path.join(view.state_dir, "envs"), key), not store, view)

    def neighbours(self) -> Iterator["SnapshotHistory"]:
        store = os.path.dirname(self.folder)
        folders = (os.path.join(store, name) for name in names_in(store))
        return (SnapshotHistory(folder, self._is_private, self._view) for folder in folders if os.path.isdir(folder))

    def file(self, stored: HistoryEntry) -> str:
        return os.path.join(self.folder, f"{stored.number:06d}.snapshot")

    def snapshots(self) -> List[HistoryEntry]:
        return self._index().snapshots

    def _index(self) -> _Index:
        path = os.path.join(self.folder, _INDEX)
        try:
            data = self._view.read(path)  # past the NFS cache, since pruning depends on it
            if data is None:
                return _Index(FORMAT, DEFAULT_KEEP, [])
            written = json.loads(data.decode("utf-8"))
            if written["format"] != FORMAT:
                raise Failure(f"{path} has format {written['format']}, and this version reads {FORMAT}; upgrade")
            return from_json(_Index, written)
        except (ValueError, KeyError, TypeError, Malformed):
            raise Failure(f"{path} is damaged; move its folder away to start a new history") from None

    def hashes(self, heartbeat: Heartbeat) -> HashCache:
        try:
            return HashCache(heartbeat, read_bytes(os.path.join(self.folder, _HASHES)))
        except OSError:
            return HashCache(heartbeat)

    def plan(self, report: Report, archive: SnapshotArchive, keep: Optional[int]) -> _Addition:
        """Reports what adding the snapshot changes. Without `keep`, the history's stored value applies."""
        self._view.resolve(self._given_folder, to_write=True)
        index = self._index()
        before, keep = index.snapshots, max(1, keep or index.keep)
        after = _with_latest(before, archive)
        kept, is_new = _pruned(after, keep), len(after) > len(before)
        dropped = [self.file(stored) for stored in after if stored not in kept]
        if after != before:
            report.add("keep" if is_new else "mark", self.file(after[-1]), _check_label(after[-1]))
        for file in dropped:
            report.add("drop", file)
        new_index = _Index(FORMAT, keep, kept)
        return _Addition(after[-1], is_new, None if new_index == index else new_index, dropped)

    def add(
        self, context: StepContext, archive: SnapshotArchive, hashes: HashCache, keep: Optional[int]
    ) -> HistoryEntry:
        """Stores the snapshot unless it equals the latest one."""

        self._view.resolve(self._given_folder, to_write=True)
        self._make_folder()
        with context.files.locked(os.path.join(self.folder, _INDEX)):
            addition = self.plan(context.report, archive, keep)
            if addition.is_new or not os.path.isfile(self.file(addition.latest)):
                self._write(context, self.file(addition.latest), pack(archive))
            if addition.new_index:
                index = json.dumps(to_json(addition.new_index)).encode()
                self._write(context, os.path.join(self.folder, _INDEX), index)
            for file in addition.dropped:
                context.files.remove(file)
            self.save_hashes(context, hashes)
        return addition.latest

    def save_hashes(self, context: StepContext, hashes: HashCache) -> None:
        cached = hashes.serialized()
        if cached:
            self._make_folder()
            self._write(context, os.path.join(self.folder, _HASHES), cached)

    def take_hashes(self, other: "SnapshotHistory") -> None:
        """From a version that the link has just moved to, which saves reading all its files again."""
        if other.folder != self.folder and names_in(other.folder) == [_HASHES]:
            with contextlib.suppress(OSError):
                self._make_folder()
                os.replace(os.path.join(other.folder, _HASHES), os.path.join(self.folder, _HASHES))
                os.rmdir(other.folder)

    def _write(self, context: StepContext, path: str, data: bytes) -> None:
        context.files.write_file(path, Content.of(data), Metadata(0o600 if self._is_private else None))

    def _make_folder(self) -> None:
        folder = self.folder
        if self._is_private:
            make_state_folder(os.path.dirname(folder))
        os.makedirs(folder, exist_ok=True)


class SharedHistory(SnapshotHistory):
    """NAME.history, beside the env. Teammates can write there, so it holds neither checks nor a cache of hashes."""

    is_shared = True

    def __init__(self, name: str, view: View) -> None:
        self._name = view.resolve(name, follow=False)
        super().__init__(self._name + SHARED_ENDING, False, view)
        self._given_folder = name.rstrip("/") + SHARED_ENDING  # each link on the way is judged before a write

    def add(
        self, context: StepContext, archive: SnapshotArchive, hashes: HashCache, keep: Optional[int]
    ) -> HistoryEntry:
        if not os.path.isdir(self._view.resolve(self._given_folder, to_write=True)):
            with contextlib.suppress(FileExistsError):
                context.files.make_directory(self.folder, access_like(self._name, 0o2775))
        check, archive = archive.snapshot.check, readable_part(archive, access_like(self._name, 0o664), self._view)
        snapshot = archive.snapshot._replace(check=check and check._replace(command="", output=""))
        return super().add(context, archive._replace(snapshot=snapshot), hashes, keep)

    def save_hashes(self, context: StepContext, hashes: HashCache) -> None:
        pass

    def _write(self, context: StepContext, path: str, data: bytes) -> None:
        context.files.write_file(path, Content.of(data), access_like(self._name, 0o664))


def access_like(env: str, bits: int) -> Metadata:
    """Whoever can read an env can read its snapshots, whatever the umask of the job that took them."""
    found = os.stat(env)
    if os.geteuid() == 0 or found.st_gid in (os.getegid(), *os.getgroups()):
        return Metadata((found.st_mode | 0o700) & bits, gid=found.st_gid)
    return Metadata((found.st_mode & 0o005 | (found.st_mode & 0o005) << 3 | 0o700) & bits)


def _with_latest(earlier: List[HistoryEntry], archive: SnapshotArchive) -> List[HistoryEntry]:
    snapshot, last = archive.snapshot, earlier[-1] if earlier else None
    new = HistoryEntry(last.number + 1 if last else 1, snapshot.time, snapshot.prefix, fingerprint(snapshot))
    if snapshot.check:
        new = new._replace(good=snapshot.check.passed, check=snapshot.check.command)
    if last is None or last.fingerprint != new.fingerprint or {last.good, new.good} == {True, False}:
        return [*earlier, new]
    return [*earlier[:-1], last._replace(good=new.good, check=new.check)] if snapshot.check else earlier


def _pruned(snapshots: List[HistoryEntry], keep: int) -> List[HistoryEntry]:
    last_good = [stored for stored in snapshots if stored.good][-1:]
    return [stored for stored in snapshots if stored in snapshots[-keep:] or stored in last_good]


def _check_label(stored: HistoryEntry) -> str:
    return "" if stored.good is None else "good" if stored.good else "not good"
