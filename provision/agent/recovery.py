"""Clears up after a killed run before the next one looks at anything.

Tasks can't be left to do it: a playbook that sees a link in place skips the `adopt` that would have finished the job.
"""

import contextlib
from typing import Iterator

from provision.agent.bulk import Bulk, Workbench
from provision.agent.failure import Failure
from provision.agent.filesystem import DIRECTORY, Metadata, beside
from provision.agent.journal import Record, newest_first
from provision.agent.steps import Steps
from provision.agent.view import View
from provision.agent.writer import Writer

_LAST_RECORDS = 3  # one step announces up to this many before it lets go of its lock


def recover(view: View) -> Steps:
    yield _Recovery()
    return {}


class _Recovery(Bulk[None]):
    def perform(self, bench: Workbench) -> None:
        for record in _under_way(bench.state_dir):
            with contextlib.suppress(Failure, OSError):
                _settle(bench.writer, record)


def _under_way(state_dir: str) -> Iterator[Record]:
    """The last records of the latest run's unfinished parts. Such a part may also be alive, which its locks tell."""
    latest = None
    for part in newest_first(state_dir):
        if latest not in (None, part.id):
            return
        latest = part.id
        if not part.finished and not part.undone:
            yield from (record for record in part.records()[-_LAST_RECORDS:] if "before" in record)


def _settle(writer: Writer, record: Record) -> None:
    files, after = writer.files, record.get("after") or {}
    path = writer.locate(record["path"], follow=False)
    if record["type"] in ("adopted", "merged"):
        shared = record.get("link") or record["to"]
        lock = beside(shared, "lock")
        was_locked = files.entry(lock) is not None
        writer.locate(shared, follow=False)
        to = writer.locate(record["to"], follow=False)
        if files.entry(lock) is None:
            from provision.agent.relocate import Mover

            Mover(writer).settle(path, to, record.get("target", to), was_locked)
    elif record["before"] is None and after.get("kind") == DIRECTORY:
        # A folder gets its attributes after it is made, and no task names one that was made as a parent.
        entry = files.entry(path)
        wanted = {name: after[name] for name in ("mode", "uid", "gid") if name in after}
        if entry and entry.kind == DIRECTORY and entry._replace(**wanted) != entry and not files.names(path):
            files.set_metadata(path, Metadata(**wanted))
