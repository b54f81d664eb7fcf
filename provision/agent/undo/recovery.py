"""Before a run's first task: cleans up after a killed run, and removes leftovers that were still open.

The tasks can't do this: a playbook that sees a link in place skips the `adopt` that would have finished the job.
"""

import contextlib
import errno
import os
import threading
from typing import Iterator, Optional

from provision.agent.apply.actions import Action, PreviewContext, StepContext
from provision.agent.apply.writer import Writer
from provision.agent.failure import GONE, Failure, explain, ignoring
from provision.agent.filesystem import DIRECTORY, Metadata, beside
from provision.agent.journal.records import PATH_RECORDS, Record
from provision.agent.journal.report import Report
from provision.agent.journal.store import LEFTOVERS, newest_first, require_private
from provision.agent.steps import Steps
from provision.agent.view import View

_LAST_RECORDS = 3  # one step writes up to this many before it releases its lock
_RESPONSE_SECONDS = 2.0
_ADOPTIONS = ("adopted", "merged")


def recover(view: View) -> Steps:
    yield ClearLeftovers()
    yield _RecoverKilledRun()
    return {}


class ClearLeftovers(Action[None]):
    def preview(self, context: PreviewContext) -> None:
        pass

    def apply(self, context: StepContext) -> None:
        # Resolving also gets past what an NFS client remembers of the time before there was a journal.
        folder = context.view.resolve(os.path.join(context.view.state_dir, LEFTOVERS))
        if not context.files.entry(folder):
            return
        from provision.agent.apply import leftovers

        disk, report = context.files, context.report
        with _warning_on_failure(report, folder):
            require_private(folder)
            for file in (os.path.join(folder, name) for name in disk.names(folder) if name.endswith(".json")):
                with _warning_on_failure(report, file):
                    try:
                        saved = leftovers.read(disk, file)
                        if _responds(report, saved.path, saved.copy):
                            report.attention += filter(None, [leftovers.clean_up(disk, context.view, file, saved)])
                    except Failure as failure:
                        report.attention.append(failure.message)
            disk.remove(folder)


class _RecoverKilledRun(Action[None]):
    def apply(self, context: StepContext) -> None:
        report, state_dir = context.report, context.view.state_dir
        with _warning_on_failure(report, state_dir):
            records = [one for one in _unfinished_records(state_dir) if _responds(report, one["path"], one.get("to"))]
            were_locked = [os.path.lexists(beside(_locked_name(record), "lock")) for record in records]
            for record, was_locked in zip(records, were_locked):
                with _warning_on_failure(report, record["path"]):
                    _recover_record(context.writer, record, was_locked)


@contextlib.contextmanager
def _warning_on_failure(report: Report, path: str) -> Iterator[None]:
    try:
        # These are no failures: another machine may be cleaning up too, and a program may still hold files open.
        with ignoring((*GONE, errno.ENOTEMPTY, errno.EEXIST)):
            yield
    except (Failure, OSError) as error:
        _warn(report, path, explain(error) if isinstance(error, OSError) else error.message)


def _warn(report: Report, path: str, reason: str) -> None:
    report.warnings.append(f"could not clean up after an earlier run at {path}: {reason}")


def _locked_name(record: Record) -> str:
    return str(record.get("link") or record["to"] if record["type"] in _ADOPTIONS else record["path"])


def _unfinished_records(state_dir: str) -> Iterator[Record]:
    """The last records of the latest run's unfinished parts. Only its locks show whether a part still runs."""
    latest = None
    for part in newest_first(state_dir):
        if latest not in (None, part.id):
            return
        latest = part.id
        if not part.finished and not part.undone:
            yield from (record for record in part.records()[-_LAST_RECORDS:] if record["type"] in PATH_RECORDS)


def _responds(report: Report, *places: Optional[str]) -> bool:
    """That run may have been killed because it hung on a dead mount, which must not block this run too."""
    paths = list(filter(None, places))
    thread = threading.Thread(target=lambda: [os.path.lexists(beside(path, "lock")) for path in paths], daemon=True)
    thread.start()
    thread.join(_RESPONSE_SECONDS)
    if thread.is_alive():
        _warn(report, paths[0], f"its storage did not respond within {_RESPONSE_SECONDS:g} s")
        return False
    return True


def _recover_record(writer: Writer, record: Record, was_locked: bool) -> None:
    files, after = writer.files, record.get("after") or {}
    path = writer.locate(record["path"], follow=False)
    if files.entry(beside(writer.locate(_locked_name(record), follow=False), "lock")):
        return  # its holder may be alive
    if record["type"] in _ADOPTIONS:
        from provision.agent.apply.relocation import Relocator

        to = writer.locate(record["to"], follow=False)
        Relocator(writer).recover(path, to, record.get("target", to), was_locked)
    elif record["type"] == "renamed" and was_locked:
        # A shared copy was renamed, but its replacement never arrived, and other machines link to it.
        with files.locked(path):
            here, aside = files.entry(path), files.entry(record["to"])
            if aside and here is None:
                files.rename(record["to"], path)
            elif aside and here and here.same_inode(aside):
                files.remove(record["to"])
    elif record.get("before") is None and after.get("kind") == DIRECTORY:
        # A folder gets its attributes after it is made, and no task names one that was made as a parent.
        entry = files.entry(path)
        wanted = {name: after[name] for name in ("mode", "uid", "gid") if name in after}
        if entry and entry.kind == DIRECTORY and entry._replace(**wanted) != entry and not files.names(path):
            files.set_metadata(path, Metadata(**wanted))
