"""Decides what goes into the journal before a change, and what to do when it can't."""

import base64
import contextlib
import os
from typing import Callable, ContextManager, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from provision.agent.failure import NO_ROOM, Failure, and_more, explain
from provision.agent.filesystem import FILE, LINK, SPECIAL, Entry, FileSystem, Metadata
from provision.agent.journal.records import Record
from provision.agent.journal.report import Report
from provision.agent.journal.retention import RUN_BYTES, SMALL_BYTES, OverBudget
from provision.agent.journal.store import Journal
from provision.agent.protocol import Operation
from provision.agent.steps import BlockChange
from provision.agent.view import View

# A deletion of more than this goes ahead without a copy, or even a list.
MAX_UNDO_BYTES = RUN_BYTES
MAX_UNDO_ENTRIES = 20000
_TOO_MANY = f"it is over {MAX_UNDO_BYTES >> 20} MB or {MAX_UNDO_ENTRIES:,} entries"

_RECORD_BYTES = 400  # about what a record takes beside the content
_MAX_NAMED = 10  # warnings of one task about what cannot be undone

_Change = Tuple[str, Optional[Entry], Optional[Record]]  # a path, what is there, and what will be


class _NotRecorded(NamedTuple):
    reason: str
    is_too_large: bool  # then the change goes ahead; otherwise the journal is broken or completely full

    @property
    def text(self) -> str:
        return self.reason if self.is_too_large else f"the journal can't be written ({self.reason})"


def state_record(kind: str, metadata: Metadata, **fields: object) -> Record:
    """The journal's description of an entry. It leaves out the attributes that are not set."""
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
        self.journal, self._files, self._view, self._operation, self._report = journal, files, view, operation, report
        self._memory = journal.memory if journal else None
        self._not_undoable = 0
        self.is_hidden = operation.no_log

    @contextlib.contextmanager
    def replacing(self, path: str, before: Optional[Entry], after: Record, content: bool = True) -> Iterator[None]:
        """Wraps one all-or-nothing change of `path`. Without `content`, only its attributes change."""
        size = _cost(before) if content else _RECORD_BYTES
        with self._recorded(path, size, lambda: self._change(path, before, after, content)) as is_kept:
            yield
        if self._memory and is_kept and before and not content and _has_more_names(before):
            self._memory.changed_hard_links.setdefault((before.device, before.inode), set()).add(path)

    @contextlib.contextmanager
    def writing(
        self, path: str, before: Optional[Entry], after: Record, block: Optional[BlockChange]
    ) -> Iterator[None]:
        """Like `replacing`, for a file's content. A run keeps one old copy of a file, even if it edits it often."""
        extra, size = {}, 0
        if block and not self.is_hidden and not any(b"\0" in text for lines in block for text in lines):
            extra["block"] = {name: list(map(os.fsdecode, lines)) for name, lines in block._asdict().items()}
            size = sum(len(text) for lines in block for text in lines)
        is_edit = self._is_our_own(path, before, after)

        def record() -> Record:
            if is_edit:
                return self._record("edited", path=path, sha1=after["sha1"], **extra)
            return {**self._change(path, before, after, True), **extra}

        with self._recorded(path, size + _cost(None if is_edit else before), record) as is_kept:
            yield
        if self._memory and is_kept:
            self._memory.written[path] = after["sha1"]

    def _is_our_own(self, path: str, before: Optional[Entry], after: Record) -> bool:
        """Whether the file is as this run wrote it, and only its content is to change."""
        if not (self._memory and before and before.kind == FILE and before.links == 1 and path in self._memory.written):
            return False
        keeps_attributes = all(after.get(name) == getattr(before, name) for name in ("mode", "uid", "gid"))
        return keeps_attributes and self._files.content(path).sha1 == self._memory.written[path]

    @contextlib.contextmanager
    def _recorded(self, path: str, size: int, record: Callable[[], Record]) -> Iterator[bool]:
        with self._tentative():
            problem = self._write(lambda: [record()], size)
            self._warn_or_fail(problem, path, f"{path} was left as it is")
            yield not problem

    @contextlib.contextmanager
    def replacing_all(self, changes: Sequence[_Change]) -> Iterator[None]:
        """Like `replacing`, for many paths that change together, with few writes to the journal."""
        large = [change for change in changes if _cost(change[1]) > SMALL_BYTES]
        small = [change for change in changes if _cost(change[1]) <= SMALL_BYTES]
        with self._tentative():
            for group in filter(None, [small, *([change] for change in large)]):
                self._warn_or_fail(self._write_changes(group), group[0][0] + and_more(len(group)))
            yield

    @contextlib.contextmanager
    def announcing(self, kind: str, **fields: object) -> Iterator[None]:
        """Wraps one all-or-nothing change of something that is not a file."""
        with self._tentative():
            self._warn_or_fail(self._write(lambda: [self._record(kind, **fields)]), kind)
            yield

    def seen(self, path: str, entry: Entry) -> None:
        """`path` has the wanted attributes. If it got them through another hard link, undo must know this name too."""
        if self._memory and _has_more_names(entry):
            names = self._memory.changed_hard_links.get((entry.device, entry.inode))
            if names and path not in names:
                names.add(path)
                self._warn(self._write(lambda: [self._change(path, entry, {"kind": FILE}, False)], _RECORD_BYTES), path)

    def removing(self, path: str, entries: Optional[List[Tuple[str, Entry]]]) -> None:
        """Before removing `entries`, in that order, from the tree at `path`; None means too many to keep."""
        self.refuse_journal(path)
        if entries is None:
            self._warn(_NotRecorded(_TOO_MANY, True), path)
            return
        problem = self._write_changes([(name, entry, None) for name, entry in entries if entry.kind != SPECIAL])
        self._warn(problem, path)
        special = next((name for name, entry in entries if entry.kind == SPECIAL), None)
        if special and not problem:
            self._warn(_NotRecorded("it is a special file", True), special)

    def linking(self, path: str, before: Optional[Entry], target: str) -> None:
        """Before the link that completes a move. Like the move, it goes ahead even if the journal is full."""
        self._warn(self._write_changes([(path, before, state_record(LINK, Metadata(), target=target))]), path)

    def moving(self, kind: str, source: str, to: str, **fields: object) -> None:
        """Before a move. It goes ahead even if the journal is full, because moving is how a full home is freed."""
        self.refuse_journal(source)
        entry = self._files.entry(source)
        assert entry
        before = self._snapshot(source, entry, content=False)
        if self._memory:
            self._memory.written.clear()  # their names may now lead to other files
        self._warn(self._write(lambda: [self._record(kind, path=source, to=to, before=before, **fields)]), source)

    def running(self, command: str) -> None:
        if not self._operation.harmless:
            self.note("command", command="" if self.is_hidden else command[:1000])

    def note(self, kind: str, **fields: object) -> None:
        """Records what undo can only list or follow. If that fails, the task goes on with a warning."""
        record = self._record(kind, **fields)
        problem = self._write(lambda: [record])
        if problem and self._memory:
            self._memory.unwritten.append(record)
            warning = f"history and undo may not know of '{self._operation.name}': {problem.text}"
            self._report.warnings += [warning] if warning not in self._report.warnings else []

    def refuse_journal(self, path: str) -> None:
        if self.journal and self._view.contains(path, self._view.resolve(self.journal.state_dir)):
            raise Failure(f"{path} holds the undo journal; set another state_dir, or run with --no-undo")

    def _warn_or_fail(self, problem: Optional[_NotRecorded], path: str, outcome: str = "nothing was changed") -> None:
        if problem and not problem.is_too_large:
            remedy = "fix that, or run with --no-undo"
            raise Failure(f"{outcome}, since the undo journal can't be written ({problem.reason}); {remedy}")
        self._warn(problem, path)

    def _warn(self, problem: Optional[_NotRecorded], path: str) -> None:
        if problem is None or self._memory is None:
            return
        self._memory.written.clear()
        self._not_undoable += 1
        if self._not_undoable > _MAX_NAMED:
            path = f"more of what '{self._operation.name}' changed"
        if self._not_undoable <= _MAX_NAMED + 1:
            self._report.warnings.append(f"{path} cannot be undone: {problem.text}")
            self._memory.unwritten.append(self._record("lost", path=path, reason=problem.text))
            self.write_lost()

    def write_lost(self) -> None:
        """Tries the unwritten records again. Also called after each task, which may have freed some space."""
        lost = self._memory.unwritten if self._memory else []
        if lost and not self._write(lambda: lost):
            lost.clear()

    def _tentative(self) -> ContextManager[object]:
        return self.journal.tentative() if self.journal else contextlib.ExitStack()

    def _write_changes(self, changes: Sequence[_Change]) -> Optional[_NotRecorded]:
        size = sum(_cost(before) for _, before, _ in changes)
        is_removal = all(after is None for _, _, after in changes)
        return self._write(lambda: [self._change(*change, True) for change in changes], size, is_removal)

    def _write(
        self, records: Callable[[], List[Record]], size: int = 0, is_removal: bool = False
    ) -> Optional[_NotRecorded]:
        """`size` is charged to the run's budget. Returns why the records were not written, if so."""
        if self.journal is None or self._memory is None:
            return None
        budget, is_large = self._memory.budget, False
        try:
            is_large = size > 0 and budget.take(size, is_removal)
            if self.journal.folder is None:
                make_state_dir(self._files, self._view, self._view.resolve(self.journal.state_dir, to_write=True))
            self.journal.append(records, size if is_large else 0)
        except OverBudget as over:
            return _NotRecorded(str(over), True)
        except OSError as error:
            if is_large and error.errno in NO_ROOM:
                reason = f"a copy would leave too little room in {self.journal.state_dir} ({error.strerror})"
                budget.found_no_room(size, reason)
                return _NotRecorded(reason, True)
            return _NotRecorded(explain(error).partition(";")[0], False)
        return None

    def _record(self, kind: str, **fields: object) -> Record:
        hidden = {"hidden": True} if self.is_hidden else {}
        return {"type": kind, "task": self._operation.name, **hidden, **fields}

    def _change(self, path: str, before: Optional[Entry], after: Optional[Record], content: bool) -> Record:
        if self._memory and content:
            self._memory.written.pop(path, None)
        snapshot = before and self._snapshot(path, before, content)
        return self._record("change" if content else "attributes", path=path, before=snapshot, after=after)

    def _snapshot(self, path: str, entry: Entry, content: bool) -> Record:
        snapshot = state_record(entry.kind, Metadata(entry.mode, entry.uid, entry.gid))
        snapshot.update(atime_ns=entry.atime_ns, mtime_ns=entry.mtime_ns)
        if entry.kind == LINK:
            snapshot["target"] = entry.target
        elif content:
            xattrs = self._files.xattrs(path)
            snapshot["xattrs"] = {name: base64.b64encode(value).decode("ascii") for name, value in xattrs.items()}
        if entry.kind == FILE and content and self.journal:
            snapshot.update(self.journal.keep(self._files.content(path)))
        inode = (entry.device, entry.inode)
        if self._memory and entry.kind == FILE and (entry.links > 1 or inode in self._memory.linked):
            snapshot.update(inode=list(inode), links=entry.links)
            (self._memory.linked.discard if content and entry.links == 1 else self._memory.linked.add)(inode)
        return snapshot


def _cost(replaced: Optional[Entry]) -> int:
    return _RECORD_BYTES + (replaced.size if replaced and replaced.kind == FILE else 0)


def _has_more_names(entry: Entry) -> bool:
    return entry.kind == FILE and entry.links > 1
