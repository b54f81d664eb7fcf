"""Decides what goes into the journal before a change, and what to do when it can't."""

import base64
import contextlib
import os
from typing import Callable, Iterator, List, Optional, Tuple

from provision.agent.failure import Failure, explain
from provision.agent.filesystem import FILE, LINK, SPECIAL, Entry, FileSystem, Metadata
from provision.agent.journal import Journal, Record
from provision.agent.protocol import Operation
from provision.agent.report import Report
from provision.agent.view import View

# One step that would need more than this goes ahead without a copy, so that deleting frees space.
MAX_UNDO_BYTES = 100 * 1024 * 1024
MAX_UNDO_ENTRIES = 20000


def outline(kind: str, metadata: Metadata, **fields: object) -> Record:
    """What a change leaves behind, as far as it decides that."""
    attributes = {name: getattr(metadata, name) for name in ("mode", "uid", "gid")}
    return {"kind": kind, **{name: value for name, value in attributes.items() if value is not None}, **fields}


def make_state_dir(files: FileSystem, view: View, path: str, mode: int = 0o700) -> None:
    # Through `files`, so that a preview also knows that ~/.local will exist from here on.
    if files.entry(path):
        return
    parent = os.path.dirname(path)
    make_state_dir(files, view, parent, 0o755 & ~view.umask | 0o700)
    if not files.may(parent, os.W_OK | os.X_OK):
        raise PermissionError(13, "can't be written", parent)
    with contextlib.suppress(FileExistsError):
        files.make_directory(path, Metadata(mode=mode))


class Recorder:
    def __init__(
        self, journal: Optional[Journal], files: FileSystem, view: View, operation: Operation, report: Report
    ) -> None:
        self._journal, self._files, self._view, self._operation, self._report = journal, files, view, operation, report

    @contextlib.contextmanager
    def replacing(self, path: str, before: Optional[Entry], after: Record, content: bool = True) -> Iterator[None]:
        """Wraps one all-or-nothing change of `path`. Without `content`, only its attributes change."""
        if before and content and before.size > MAX_UNDO_BYTES:
            self._beyond_undo(path, f"it is over {MAX_UNDO_BYTES >> 20} MB")
            yield
            return
        with self._journal.tentative() if self._journal else contextlib.ExitStack():
            error = self._write(lambda: [self._change(path, before, after, content)])
            if error:
                raise Failure(
                    f"{path} was left as it is, since the undo journal can't be written ({error}); "
                    "mend that, or run with --no-undo"
                )
            yield

    @contextlib.contextmanager
    def replacing_all(self, changes: List[Tuple[str, Optional[Entry], Record]]) -> Iterator[None]:
        """Like `replacing`, for many paths that change together, with one write to the journal."""
        kept, room = [], MAX_UNDO_BYTES
        for path, before, after in changes:
            size = before.size if before else 0
            if size > room:
                self._beyond_undo(path, f"this task replaces over {MAX_UNDO_BYTES >> 20} MB")
            else:
                kept.append((path, before, after))
                room -= size
        with self._journal.tentative() if self._journal else contextlib.ExitStack():
            error = self._write(lambda: [self._change(*change, True) for change in kept])
            if error:
                raise Failure(
                    f"nothing was changed, since the undo journal can't be written ({error}); "
                    "mend that, or run with --no-undo"
                )
            yield

    @contextlib.contextmanager
    def announcing(self, kind: str, **fields: object) -> Iterator[None]:
        """Wraps one all-or-nothing change of something that is no file."""
        with self._journal.tentative() if self._journal else contextlib.ExitStack():
            error = self._write(lambda: [self._record(kind, **fields)])
            if error:
                raise Failure(f"the undo journal can't be written ({error}); mend that, or run with --no-undo")
            yield

    def removing(self, path: str, entries: Optional[List[Tuple[str, Entry]]]) -> None:
        """Before removing `entries`, in that order, from the tree at `path`; None means too many to keep."""
        self.spare_journal(path)
        if entries is None:
            self._beyond_undo(path, f"it is over {MAX_UNDO_BYTES >> 20} MB or {MAX_UNDO_ENTRIES:,} entries")
            return
        kept = [(name, entry) for name, entry in entries if entry.kind != SPECIAL]
        error = self._write(lambda: [self._change(name, entry, None, True) for name, entry in kept])
        if error:
            self._beyond_undo(path, f"no copy could be kept ({error})")
        elif len(kept) < len(entries):
            self._beyond_undo(next(name for name, entry in entries if entry.kind == SPECIAL), "it is a special file")

    def linking(self, path: str, before: Optional[Entry], target: str) -> None:
        """Before the link that completes a move, which waits for the journal no more than the move does."""
        error = self._write(lambda: [self._change(path, before, outline(LINK, Metadata(), target=target), True)])
        if error:
            self._beyond_undo(path, f"the journal can't be written ({error})")

    def moving(self, kind: str, source: str, to: str, **fields: object) -> None:
        """Before a move, which is a cure for a full home and so never waits for the journal."""
        self.spare_journal(source)
        entry = self._files.entry(source)
        assert entry
        before = self._snapshot(source, entry, content=False)
        error = self._write(lambda: [self._record(kind, path=source, to=to, before=before, **fields)])
        if error:
            self._beyond_undo(source, f"the journal can't be written ({error})")

    def running(self, command: str) -> None:
        if not self._operation.harmless and not self._operation.check:
            self._write(lambda: [self._record("command", command="" if self._operation.no_log else command[:1000])])

    def note(self, kind: str, **fields: object) -> None:
        self._write(lambda: [self._record(kind, **fields)])

    def spare_journal(self, path: str) -> None:
        if self._journal and self._view.contains(path, self._view.resolve(self._journal.state_dir)):
            raise Failure(f"{path} holds the undo journal; set another state_dir, or run with --no-undo")

    def _beyond_undo(self, path: str, reason: str) -> None:
        if self._journal:
            self._report.warnings.append(f"{path} is beyond undo: {reason}")
            self.note("lost", path=path, reason=reason)

    def _write(self, records: Callable[[], List[Record]]) -> Optional[str]:
        """Returns why the records could not be written, if so."""
        if self._journal is None:
            return None
        try:
            if self._journal.folder is None:
                make_state_dir(self._files, self._view, self._view.resolve(self._journal.state_dir, to_write=True))
            if not self._operation.check:
                with self._journal.tentative():
                    self._journal.append(records())
        except OSError as error:
            return explain(error).partition(";")[0]
        return None

    def _record(self, kind: str, **fields: object) -> Record:
        hidden = {"hidden": True} if self._operation.no_log else {}
        return {"type": kind, "task": self._operation.name, **hidden, **fields}

    def _change(self, path: str, before: Optional[Entry], after: Optional[Record], content: bool) -> Record:
        snapshot = before and self._snapshot(path, before, content)
        return self._record("change" if content else "attributes", path=path, before=snapshot, after=after)

    def _snapshot(self, path: str, entry: Entry, content: bool) -> Record:
        snapshot = outline(entry.kind, Metadata(entry.mode, entry.uid, entry.gid))
        snapshot.update(atime_ns=entry.atime_ns, mtime_ns=entry.mtime_ns)
        if entry.kind == LINK:
            snapshot["target"] = entry.target
        elif content:
            xattrs = self._files.xattrs(path)
            snapshot["xattrs"] = {name: base64.b64encode(value).decode("ascii") for name, value in xattrs.items()}
        if entry.kind == FILE and content and self._journal:
            snapshot.update(self._journal.keep(self._files.content(path)))
        if entry.kind == FILE and entry.links > 1:
            snapshot["inode"] = [entry.device, entry.inode]
        return snapshot
