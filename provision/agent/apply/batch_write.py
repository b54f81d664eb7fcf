"""Writes many entries together, with one write to the journal.

Everything is first written under hidden names beside its final place. Then each changed file and each new tree is
renamed into place. If one rename fails, the earlier ones are reversed.
"""

import contextlib
import errno
import os
import stat
import threading
from typing import Dict, List, NamedTuple, Optional, Tuple

from provision.agent.apply.actions import PreviewContext, StepContext
from provision.agent.content import Content
from provision.agent.filesystem import DIRECTORY, LINK, Entry, FileSystem, Metadata, beside, os_error
from provision.agent.journal.recorder import state_record
from provision.agent.journal.records import Record
from provision.agent.system.disk import create_file, sync_and_close
from provision.agent.system.trees import discard

# Syncing in parallel is faster, because a disk commits all waiting syncs together.
_SYNC_THREADS, _SYNCED_AT_ONCE = 16, 128


class BatchEntry(NamedTuple):
    path: str  # real
    kind: str
    content: Optional[Content]
    target: str  # of a link
    before: Optional[Entry]
    metadata: Metadata  # with a mode, unless it is a link
    root: str  # what is renamed into place: this path, or the highest new folder above it
    linked_to: Optional[str] = None  # the earlier entry of which this is a hard link


def write_batch(
    context: StepContext, entries: Dict[str, BatchEntry], sync_new: bool, validate: Optional[str] = None
) -> None:
    """`entries` has each folder before its contents. The caller holds a lock, and reports the changes."""
    files, changes = context.files, _prepare_changes(context, entries)
    roots = [entry for entry in entries.values() if entry.root == entry.path]
    try:
        _remove_hidden(context, roots)
        _stage(context, entries, sync_new)
        for entry in entries.values():
            if validate and entry.content:
                context.writer.validate(validate, _staged(entry))
        _set_folder_modes(files, [(_staged(entry), entry) for entry in entries.values()])
        with context.recorder.replacing_all(changes):
            _publish(files, roots)
    finally:
        with context.heartbeat.shielded():
            _remove_hidden(context, roots)


def preview_batch(context: PreviewContext, entries: Dict[str, BatchEntry]) -> None:
    files = context.files
    with context.recorder.replacing_all(_prepare_changes(context, entries)):
        if any(entry.root == path and not entry.before and files.entry(path) for path, entry in entries.items()):
            raise os_error(errno.EEXIST, context.view.state_dir)  # the journal has just made one, as in a real run
        for path, entry in entries.items():
            if entry.linked_to:
                files.make_hard_link(path, entry.linked_to)
            elif entry.content:
                files.write_file(path, entry.content, entry.metadata)
            else:
                _make_link_or_folder(files, path, entry)
        _set_folder_modes(files, [(entry.path, entry) for entry in entries.values()])


def _prepare_changes(context: StepContext, entries: Dict[str, BatchEntry]) -> List[Tuple[str, Optional[Entry], Record]]:
    for entry in entries.values():
        (context.writer.prepare_change if entry.root == entry.path else context.writer.before_change)(entry.path)
    return [(entry.path, entry.before, _after(entry)) for entry in entries.values()]


def _after(entry: BatchEntry) -> Record:
    fields = {"sha1": entry.content.sha1} if entry.content else {"target": entry.target} if entry.target else {}
    return state_record(entry.kind, entry.metadata, **fields)


def _make_link_or_folder(files: FileSystem, path: str, entry: BatchEntry) -> None:
    """New folders stay private until they are full, so nobody can plant a link in them."""
    if entry.kind == LINK:
        files.make_link(path, entry.target, entry.metadata)
    else:
        files.make_directory(path, entry.metadata._replace(mode=0o700 | (entry.metadata.mode or 0) & stat.S_ISGID))


def _set_folder_modes(files: FileSystem, placed: List[Tuple[str, BatchEntry]]) -> None:
    for path, entry in reversed(placed):
        if entry.kind == DIRECTORY:
            files.set_metadata(path, entry.metadata)


def _staged(entry: BatchEntry) -> str:
    return beside(entry.root, "landing") + entry.path[len(entry.root) :]


def _stage(context: StepContext, entries: Dict[str, BatchEntry], sync_new: bool) -> None:
    unsynced: List[Tuple[int, str]] = []
    try:
        for entry in entries.values():
            context.heartbeat.checkpoint(entry.path)
            try:
                if entry.linked_to:
                    os.link(_staged(entries[entry.linked_to]), _staged(entry), follow_symlinks=False)
                elif entry.content:
                    chunks = context.heartbeat.checked(entry.content.chunks(), entry.path)
                    metadata = entry.metadata._replace(atime_ns=entry.metadata.mtime_ns)
                    descriptor = create_file(_staged(entry), chunks, metadata)
                    if sync_new or entry.before:
                        unsynced.append((descriptor, entry.path))
                    else:
                        os.close(descriptor)
                else:
                    _make_link_or_folder(context.files, _staged(entry), entry)
            except OSError as error:
                error.filename = entry.path
                raise
            if len(unsynced) == _SYNCED_AT_ONCE:
                _sync_all(unsynced)
        _sync_all(unsynced)
    finally:
        while unsynced:
            with contextlib.suppress(OSError):
                os.close(unsynced.pop()[0])


def _sync_all(files: List[Tuple[int, str]]) -> None:
    """Syncs and closes these descriptors in parallel, and empties the list. Each comes with its path."""
    errors: List[OSError] = []

    def drain() -> None:
        with contextlib.suppress(IndexError):
            while True:
                descriptor, path = files.pop()
                try:
                    sync_and_close(descriptor)
                except OSError as error:
                    error.filename = path
                    errors.append(error)

    threads = []
    with contextlib.suppress(RuntimeError):  # a login node may allow no more threads
        for _ in range(min(_SYNC_THREADS, len(files)) - 1):
            thread = threading.Thread(target=drain, daemon=True)
            thread.start()
            threads.append(thread)
    drain()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def _publish(files: FileSystem, roots: List[BatchEntry]) -> None:
    with contextlib.ExitStack() as back:
        for root in roots:
            staged, old = _staged(root), beside(root.path, "replaced")
            if root.before is None:
                files.rename(staged, root.path)
                back.callback(os.rename, root.path, staged)
                continue
            try:
                os.link(root.path, old, follow_symlinks=False)
            except OSError:  # another's file, or a filesystem without hard links
                os.rename(root.path, old)
            back.callback(os.rename, old, root.path)
            os.rename(staged, root.path)
        back.pop_all()


def _remove_hidden(context: StepContext, roots: List[BatchEntry]) -> None:
    files = context.files
    for root in roots:
        if files.entry(_staged(root)):
            discard(files, context.view, _staged(root))
        if root.before and files.entry(root.path):
            files.remove(beside(root.path, "replaced"))
