"""Undoes a run's records in reverse order, across all its parts."""

import contextlib
import errno
from typing import List, Tuple

from provision.agent import steps
from provision.agent.failure import NO_ROOM, Failure, explain
from provision.agent.filesystem import DIRECTORY, FileSystem
from provision.agent.journal.records import PATH_RECORDS, Record
from provision.agent.journal.store import StoredRun
from provision.agent.steps import Attrs, Notice
from provision.agent.undo.edits import fold_edits
from provision.agent.undo.entries import EntryUndo
from provision.agent.undo.moves import MoveUndo
from provision.agent.undo.read_only import ReadOnlyFolders
from provision.agent.undo.state import Reversal, UndoState
from provision.agent.view import View

_TEMPORARY_ERRORS = (*NO_ROOM, errno.EIO, errno.EROFS, errno.ESTALE)  # a later undo may succeed


class RunReverser:
    def __init__(self, parts: List[StoredRun], view: View, files: FileSystem) -> None:
        self._view = view
        self._logs = [(part, fold_edits(part.records())) for part in parts]
        everything = [record for _, records in self._logs for record in records]
        self._state, self._read_only = UndoState(view, everything), ReadOnlyFolders(view, everything)
        self._entries, self._moves = EntryUndo(self._state, view, files), MoveUndo(self._state, view)
        self.troubles: List[str] = []

    def steps(self) -> Reversal:
        while any(records for _, records in self._logs):
            part, records = self._next_log()
            record = records.pop()
            try:
                yield from self._reverse(part, record)
            except (Failure, OSError) as error:
                if isinstance(error, OSError) and error.errno in _TEMPORARY_ERRORS:
                    self.troubles.append(explain(error))
                reason = error.message if isinstance(error, Failure) else explain(error)
                yield from self._state.leave(record, reason)
            self._state.mark_done(record)
        yield from self._read_only.restore_modes()
        yield from self._entries.report_lost_hard_links()

    def _next_log(self) -> Tuple[StoredRun, List[Record]]:
        """Logs of targets that share a home have no common order, so take the latest that can be undone now."""
        waiting = [(part, records) for part, records in self._logs if records]
        if len(waiting) == 1:
            return waiting[0]
        return min(reversed(waiting), key=lambda log: self._depth(log[1][-1]))

    def _depth(self, record: Record) -> int:
        """0 if the record can be undone now. The higher it is, the more likely another log must go first."""
        if record["type"] not in ("change", "attributes"):
            return 0
        with contextlib.suppress(Failure, OSError):
            path, after = record["path"], record["after"]
            if record["type"] == "attributes":
                return 0 if self._entries.attributes_to_restore(record) != Attrs() else 1
            if self._state.holds(path, after):
                return 3 if after and after["kind"] == DIRECTORY and self._view.names(path) else 0
        return 2

    def _reverse(self, part: StoredRun, record: Record) -> Reversal:
        kind = record["type"]
        if kind == "command":
            command = f": {record['command']}" if record["command"] else ""
            yield Notice(f"not reverted: the command of '{record['task']}'{command}", attention=True)
        elif kind == "perms":
            from provision.agent.upkeep.perms_undo import revert_perms

            yield from revert_perms(part.folder, record)
        elif kind == "crontab":
            from provision.agent.tools.cron.crontab import revert_crontab

            yield from revert_crontab(record)
        elif kind == "scrontab":
            from provision.agent.schedules.scrontab_entry import revert_entry

            yield from revert_entry(record)
        elif kind == "queue":
            from provision.agent.schedules.slurm_chain import revert_queue

            yield from revert_queue(record)
        elif kind == "lost":
            yield Notice(f"not restored: {record['path']}, as {record['reason']}", attention=True)
        elif kind not in ("became", "end", *PATH_RECORDS):
            yield Notice(f"not reverted: '{record.get('task')}', whose record needs a newer provision", attention=True)
        elif "before" in record and not (kind in ("change", "attributes") and self._state.is_published(record["path"])):
            yield from self._read_only.make_writable_up_to(record["path"])
            yield steps.Tidy(record["path"])
            if kind == "change":
                yield from self._entries.change(part, record)
            elif kind == "attributes":
                yield from self._entries.attributes(record)
            elif kind == "renamed":
                yield from self._moves.renamed(record)
            else:
                yield from self._moves.adopted(record)
