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
from provision.agent.envs.hashes import Hashes
from provision.agent.envs.layout import names_in, read_bytes
from provision.agent.envs.model import Archive
from provision.agent.failure import Failure
from provision.agent.filesystem import Metadata
from provision.agent.system.typed_json import Malformed, from_json, to_json

FORMAT = 1
DEFAULT_KEEP = 30

_INDEX, _HASHES = "index.json", "hashes"


class Stored(NamedTuple):
    number: int
    time: int
    prefix: str  # with links followed
    fingerprint: str
    good: Optional[bool] = None  # None if no check was run
    check: str = ""


class _Index(NamedTuple):
    format: int
    keep: int
    snapshots: List[Stored]  # oldest first


class History:
    def __init__(self, folder: str, is_private: bool, context: StepContext) -> None:
        self._spelt, self._is_private, self._context = folder, is_private, context
        self.folder = context.writer.view.resolve(folder)

    @classmethod
    def of(cls, name: str, store: Optional[str], context: StepContext) -> "History":
        """A link has a history of its own, which goes on when it is pointed at another env."""
        view = context.writer.view
        name = view.resolve(name, follow=False)
        key = f"{os.path.basename(name)[:60]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}"
        return cls(os.path.join(store or os.path.join(context.state_dir, "envs"), key), not store, context)

    def neighbours(self) -> Iterator["History"]:
        store = os.path.dirname(self.folder)
        folders = (os.path.join(store, name) for name in names_in(store))
        return (History(folder, self._is_private, self._context) for folder in folders if os.path.isdir(folder))

    def file(self, stored: Stored) -> str:
        return os.path.join(self.folder, f"{stored.number:06d}.snapshot")

    def snapshots(self) -> List[Stored]:
        return self._index().snapshots

    def _index(self) -> _Index:
        path = os.path.join(self.folder, _INDEX)
        try:
            data = self._context.writer.view.read(path)  # as the file server has it, since pruning goes by this
            if data is None:
                return _Index(FORMAT, DEFAULT_KEEP, [])
            written = json.loads(data.decode("utf-8"))
            if written["format"] != FORMAT:
                raise Failure(f"{path} has format {written['format']}, and this version reads {FORMAT}; upgrade")
            return from_json(_Index, written)
        except (ValueError, KeyError, TypeError, Malformed):
            raise Failure(f"{path} is damaged; move its folder away to start a new history") from None

    def hashes(self) -> Hashes:
        try:
            return Hashes(self._context.heartbeat, read_bytes(os.path.join(self.folder, _HASHES)))
        except OSError:
            return Hashes(self._context.heartbeat)

    def add(self, archive: Archive, hashes: Hashes, keep: Optional[int]) -> Stored:
        """Stores the snapshot unless the latest one says the same. Without `keep`, the history's own holds."""
        context = self._context
        context.writer.view.resolve(self._spelt, to_write=True)
        with contextlib.ExitStack() as held:
            if not context.is_preview:
                self._make_folder()
                held.enter_context(context.writer.files.locked(os.path.join(self.folder, _INDEX)))
            index = self._index()
            before, keep = index.snapshots, max(1, keep or index.keep)
            after = _with_latest(before, archive)
            kept = _pruned(after, keep)
            if after != before:
                is_new = len(after) > len(before)
                context.writer.report.add("keep" if is_new else "mark", self.file(after[-1]), _verdict(after[-1]))
                if is_new:
                    self._write(self.file(after[-1]), pack(archive))
            if (kept, keep) != (before, index.keep):
                self._write(os.path.join(self.folder, _INDEX), json.dumps(to_json(_Index(FORMAT, keep, kept))).encode())
            for dropped in (stored for stored in after if stored not in kept):
                context.writer.report.add("drop", self.file(dropped))
                if not context.is_preview:
                    context.writer.files.remove(self.file(dropped))
            remembered = hashes.to_remember()
            if remembered:
                self._write(os.path.join(self.folder, _HASHES), remembered)
        return after[-1]

    def _make_folder(self) -> None:
        folder = self.folder
        if self._is_private:
            state_dir = os.path.dirname(os.path.dirname(folder))
            os.makedirs(os.path.dirname(state_dir), 0o755, exist_ok=True)
            for private in (state_dir, os.path.dirname(folder)):
                os.makedirs(private, 0o700, exist_ok=True)
        os.makedirs(folder, exist_ok=True)

    def _write(self, path: str, data: bytes) -> None:
        if not self._context.is_preview:
            self._context.writer.files.write_file(path, Content.of(data), Metadata(0o600 if self._is_private else None))


def _with_latest(earlier: List[Stored], archive: Archive) -> List[Stored]:
    snapshot, last = archive.snapshot, earlier[-1] if earlier else None
    new = Stored(last.number + 1 if last else 1, snapshot.time, snapshot.prefix, fingerprint(snapshot))
    if snapshot.check:
        new = new._replace(good=snapshot.check.passed, check=snapshot.check.command)
    if last is None or last.fingerprint != new.fingerprint or {last.good, new.good} == {True, False}:
        return [*earlier, new]
    return [*earlier[:-1], last._replace(good=new.good, check=new.check)] if snapshot.check else earlier


def _pruned(snapshots: List[Stored], keep: int) -> List[Stored]:
    last_good = [stored for stored in snapshots if stored.good][-1:]
    return [stored for stored in snapshots if stored in snapshots[-keep:] or stored in last_good]


def _verdict(stored: Stored) -> str:
    return "" if stored.good is None else "good" if stored.good else "not good"
